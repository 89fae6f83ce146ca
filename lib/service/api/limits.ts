/** Binary bodies grow by a third on their way into a Lambda, which takes 6 MB. */
export const MAX_BODY_BYTES = 4 * 2 ** 20;
