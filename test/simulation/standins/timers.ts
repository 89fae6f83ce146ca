import { World } from "../world.ts";

export const setTimeout = (delay) => World.current.sleep(delay);
