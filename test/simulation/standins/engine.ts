export * from "../../../lib/delta/engine/engine.ts";

export const Engine = {
  open: async () => ({ diskBudget: 2 ** 30, warmUp() {}, [Symbol.asyncDispose]: async () => {} }),
};
