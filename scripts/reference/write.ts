// Writes the manual's generated pages.
import { writeFileSync } from "node:fs";
import { GENERATED_PAGES } from "./pages.ts";

for (const [path, textOf] of Object.entries(GENERATED_PAGES)) writeFileSync(path, textOf());
