/** What an operation tells its caller while it runs. Steps may overlap. */
export type ProgressEvent =
  | { type: 'start'; step: string }
  | { type: 'output'; step: string; line: string }
  | { type: 'end'; step: string; ok: boolean; milliseconds: number }
  | { type: 'notice'; message: string };

export type OnProgress = (event: ProgressEvent) => void;

/** Is given the wait for a lock that someone else holds. */
export type OnWait = (wait: Promise<void>) => Promise<void>;

/** Reports one operation's steps and keeps its notices, which also go into its result. */
export class Progress {
  readonly notices: string[] = [];

  constructor(private readonly emit: OnProgress = () => {}) {}

  async step<T>(step: string, work: (output: (line: string) => void) => Promise<T>): Promise<T> {
    const began = Date.now();
    let ok = false;
    this.emit({ type: 'start', step });
    try {
      const result = await work((line) => this.emit({ type: 'output', step, line }));
      ok = true;
      return result;
    } finally {
      this.emit({ type: 'end', step, ok, milliseconds: Date.now() - began });
    }
  }

  /** Shows the wait for a lock as a step, should there be one. */
  waitingFor(what: string): OnWait {
    return (wait) => this.step(`wait for ${what}`, () => wait);
  }

  notice(message: string): void {
    if (this.notices.includes(message)) return;
    this.notices.push(message);
    this.emit({ type: 'notice', message });
  }
}
