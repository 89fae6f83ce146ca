import type { Run } from "./measure.ts";
import { BYTES_PER_SECOND } from "./throttle.ts";
import type { Work } from "./works.ts";

export interface Result {
  readonly work: Work;
  readonly ours: Run;
  readonly peer: Run;
}

export function speedOf({ ours, peer }: Result): number {
  return peer.seconds / ours.seconds;
}

export function headerOf(isThrottled: boolean): string {
  const wire = isThrottled ? ["Ours on the wire", "deltalake on the wire"] : [];
  const names = ["Speed", "Memory", "Ours", "deltalake", ...wire, "Processor time", "S3 requests"];
  return `| Work | ${names.join(" | ")} |\n|---|${"--:|".repeat(names.length)}`;
}

export function rowOf(result: Result, isThrottled: boolean): string {
  const { work, ours, peer } = result;
  const cost = ({ seconds, peakBytes }: Run): string =>
    `${seconds.toFixed(2)} s, ${Math.round(peakBytes / 2 ** 20)} MB`;
  const wire = (isThrottled ? [ours, peer] : []).map(
    ({ wireBytes }) => `${(wireBytes / BYTES_PER_SECOND).toFixed(2)} s`,
  );
  const processor = `${ours.cpuSeconds.toFixed(2)} s to ${peer.cpuSeconds.toFixed(2)} s`;
  const memory = (ours.peakBytes / peer.peakBytes).toFixed(2);
  return `| ${[work.name, `**${speedOf(result).toFixed(2)}**`, memory, cost(ours), cost(peer), ...wire, processor, ours.requests || ""].join(" | ")} |`;
}

/** Bars on a logarithmic scale, from the line where both sides are as fast. */
export function chartOf(results: readonly Result[]): string {
  const x = (speed: number): number => Math.round(400 + 55 * Math.log2(speed));
  const bars = results.map((result, at) => {
    const [speed, y] = [speedOf(result), 40 + at * 24];
    return [
      `<text x="10" y="${y + 13}">${result.work.name}</text>`,
      `<rect x="${Math.min(x(1), x(speed))}" y="${y}" width="${Math.abs(x(speed) - x(1))}" height="17" fill="${speed >= 1 ? "#2a7f62" : "#b5533c"}"/>`,
      `<text x="${Math.max(x(1), x(speed)) + 6}" y="${y + 13}">${speed.toFixed(2)}×</text>`,
    ].join("");
  });
  const height = 50 + results.length * 24;
  return `<svg xmlns="http://www.w3.org/2000/svg" width="760" height="${height}" font-family="sans-serif" font-size="13">
<title>Speed as a multiple of deltalake's</title><rect width="100%" height="100%" fill="#fff"/>
<text x="10" y="22" font-weight="bold">Speed as a multiple of deltalake's, on a local folder (logarithmic scale)</text>
${bars.join("\n")}
<line x1="${x(1)}" x2="${x(1)}" y1="34" y2="${height - 10}" stroke="#333"/>
</svg>\n`;
}
