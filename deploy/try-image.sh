#!/bin/bash
# Builds the Dockerfile without a Docker engine or an image registry, and reads a slice from it.
#
# The base image is an empty stand-in, into which this machine's /usr, Rust toolchain and fetched
# crates are mounted. It needs root, buildah, curl, a merged /usr, and `cargo fetch` beforehand.
set -euo pipefail
cd "$(dirname "$0")/.."

scratch=$(mktemp -d)
export BUILDAH_ISOLATION=chroot
buildah=(buildah --storage-driver vfs --root "$scratch/images" --runroot "$scratch/run")
server=
finish() {
    if [ -n "$server" ]; then kill "$server" && wait "$server" || true; fi
    rm -rf --one-file-system "$scratch"
}
trap finish EXIT

expect() {
    [ "$2" = "$3" ] || { echo "$1: expected $3, got $2" >&2; exit 1; }
    echo "$1: $2"
}

base=$("${buildah[@]}" from scratch)
root=$("${buildah[@]}" mount "$base")
mkdir -m 1777 "$root/tmp"
for folder in bin lib lib64; do ln -s "usr/$folder" "$root/$folder"; done
"${buildah[@]}" config --env PATH=/rust/bin:/usr/bin --env CARGO_HOME=/cargo \
    --env CARGO_NET_OFFLINE=true "$base"
"${buildah[@]}" commit --quiet "$base" rust-stand-in > /dev/null

"${buildah[@]}" build --format docker --pull-never --build-arg BUILD_IMAGE=rust-stand-in \
    --volume /usr:/usr:ro --volume /etc/alternatives:/etc/alternatives:ro \
    --volume /etc/ssl/certs:/etc/ssl/certs:ro --volume "$(rustc --print sysroot):/rust:ro" \
    --volume "${CARGO_HOME:-$HOME/.cargo}/registry:/cargo/registry:ro" --tag hyperslab .

container=$("${buildah[@]}" from --pull-never hyperslab)
root=$("${buildah[@]}" mount "$container")
echo "size: $(du -sm "$root" | cut -f1) MiB"
test -s "$root/etc/ssl/certs/ca-certificates.crt"
# buildah runs no entry point by itself, so the image's own words are read from it.
words() { "${buildah[@]}" inspect --format "{{range $1}}{{.}} {{end}}" "$container"; }
read -ra command <<< "$(words .Docker.Config.Entrypoint)$(words .Docker.Config.Cmd)"
read -ra health <<< "$(words .Docker.Config.Healthcheck.Test)"

touch "$scratch/said"
# The container shares this machine's network, so it gets a free port on loopback.
"${buildah[@]}" run --env HYPERSLAB_LISTEN=127.0.0.1:0 --volume "$PWD/samples/data:/data:ro" \
    "$container" -- "${command[@]}" &> "$scratch/said" &
server=$!
until url=$(grep -om1 'http://[0-9.:]*' "$scratch/said"); do
    kill -0 "$server" || { cat "$scratch/said"; exit 1; }
    sleep 0.1
done

slice=$(curl -fsS --noproxy '*' "$url/v1/slice/data/climate.zarr/lat?sel=::89")
expect slice "$(grep -o '"data":[^}]*' <<< "$slice")" '"data":[89.0,-89.0]'
"${buildah[@]}" run --env "HYPERSLAB_LISTEN=${url#http://}" "$container" -- "${health[@]:1}"
echo "health check: passed"
expect user "$("${buildah[@]}" inspect --format '{{.Docker.Config.User}}' "$container")" 65532:65532
expect "paths that the user may write" \
    "$(find "$root" ! -type l \( -user 65532 -o -perm -o=w \) | wc -l)" 0
