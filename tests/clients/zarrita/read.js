// Writes the values of the Zarr array at a URL to standard output: node read.js URL
import * as zarr from "zarrita";

const array = await zarr.open(new zarr.FetchStore(process.argv[2]), { kind: "array" });
const { data } = await zarr.get(array);
process.stdout.write(new Uint8Array(data.buffer, data.byteOffset, data.byteLength));
