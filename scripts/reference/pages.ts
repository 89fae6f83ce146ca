import { routesPage } from "./routes-page.ts";
import { settingsPage } from "./settings-page.ts";

/** The manual's generated pages, by path. A test fails when a committed one differs. */
export const GENERATED_PAGES: Readonly<Record<string, () => string>> = {
  "docs/settings.md": settingsPage,
  "docs/routes.md": routesPage,
};
