/** What an operation has done so far. */
export interface Progress {
  /** Data files. One that is read twice, as in a merge, counts twice. */
  readonly filesRead: number;
  readonly filesWritten: number;
  readonly rowsWritten: number;
  readonly filesDeleted: number;
  /** How far a long query is, from 0 to 1. An operation may have several, and between them this is absent. */
  readonly stepShare?: number;
}

export interface ProgressOption {
  /** Called whenever a count grows, and a few times a second during a long query. */
  readonly onProgress?: (progress: Progress) => void;
}

type Counts = Omit<Progress, "stepShare">;

/** Adds up an operation's counts, and tells its caller. */
export class ProgressMeter {
  readonly #counts = { filesRead: 0, filesWritten: 0, rowsWritten: 0, filesDeleted: 0 };

  constructor(private readonly listener: ProgressOption["onProgress"]) {}

  add(more: Partial<Counts>): void {
    for (const [name, count] of Object.entries(more)) this.#counts[name as keyof Counts] += count;
    this.listener?.({ ...this.#counts });
  }

  step(stepShare: number): void {
    this.listener?.({ ...this.#counts, stepShare });
  }
}
