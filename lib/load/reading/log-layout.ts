/** How the lines of one product's text log become rows. */
export interface LogLayout {
  readonly name: string;
}
