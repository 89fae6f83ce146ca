/** The child process of run.ts. It answers each message, which asks it to play a story or to shrink one. */

import { play } from "./play.ts";
import { shrink } from "./shrink.ts";

const playHere = (story) => play(story, process.env.STORIES_FOLDER);

process.on("message", async ({ story, failure }) => {
  const start = process.cpuUsage();
  const answer = await (failure ? shrink(story, failure, playHere) : playHere(story));
  const { user, system } = process.cpuUsage(start);
  process.send({ ...answer, seconds: (user + system) / 1e6 });
});
process.on("disconnect", () => process.exit());
