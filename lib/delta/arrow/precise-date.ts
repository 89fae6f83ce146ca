/** A time between two milliseconds. Written to a table or as JSON, it keeps all six digits. */
export class PreciseDate extends Date {
  /** `microseconds`, from 0 to 999, come after `epochMilliseconds`. */
  constructor(
    epochMilliseconds: number,
    readonly microseconds: number,
  ) {
    super(epochMilliseconds);
  }

  override toISOString(): string {
    return super.toISOString().replace("Z", `${String(this.microseconds).padStart(3, "0")}Z`);
  }
}
