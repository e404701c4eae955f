# The only base image. The result has none: it is the binary, its libraries and the CA certificates.
ARG BUILD_IMAGE=rust:1.95-bookworm

FROM ${BUILD_IMAGE} AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked --bin hyperslab \
    && install -D -s target/release/hyperslab /image/usr/local/bin/hyperslab \
    && rm -rf target
RUN ldd /image/usr/local/bin/hyperslab | grep -o '/[^ ]*' | xargs cp -L --parents -t /image \
    && cp -L --parents -t /image /etc/ssl/certs/ca-certificates.crt \
    && echo 'hosts: files dns' > /image/etc/nsswitch.conf \
    && mkdir /image/data

FROM scratch
COPY --from=build /image /
USER 65532:65532
ENV PATH=/usr/local/bin HYPERSLAB_LISTEN=0.0.0.0:8080
EXPOSE 8080
HEALTHCHECK --interval=10s --timeout=5s CMD ["hyperslab", "health"]
ENTRYPOINT ["hyperslab"]
CMD ["serve", "/data"]
