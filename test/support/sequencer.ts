import { BaseSequencer } from 'vitest/node';

/** Short files that run for long. Vitest goes by size until it has timed a run, so it would leave these to the end. */
const longRunning = /\/test\/(model\/|drills\/|containers\/|package\.|databases\/tools\.|init\/next-stacks\.)/;

/** Starts the long files first, so that no core waits for the last of them. */
export class LongFilesFirst extends BaseSequencer {
  async sort(files) {
    const rank = ({ moduleId }) => (longRunning.test(moduleId) ? 0 : 1);
    return (await super.sort(files)).sort((a, b) => rank(a) - rank(b));
  }
}
