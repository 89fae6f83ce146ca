import type { ObjectInfo, ObjectStore } from "./object-store.ts";

export async function objectsUnder(store: ObjectStore, prefix: string): Promise<ObjectInfo[]> {
  const objects: ObjectInfo[] = [];
  for await (const object of store.list(prefix)) objects.push(object);
  return objects;
}

export async function keysUnder(store: ObjectStore, prefix: string): Promise<string[]> {
  return (await objectsUnder(store, prefix)).map(({ key }) => key);
}
