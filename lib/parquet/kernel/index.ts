// The inner loops, in AssemblyScript. `npm run generate` compiles them to WebAssembly.
// The caller owns the memory, and leaves 64 spare bytes after each buffer, which a loop may read or overwrite.

export * from "./bit-packing";
export * from "./bounds";
export * from "./dictionary";
export * from "./levels";
export * from "./snappy";
export * from "./strings";
export * from "./values";
