import { isStandIn, standInFor } from '../../resources/env/connections.js';
import { environmentFor } from '../../resources/env/inherited.js';
import { valuesOf } from '../../resources/env/values.js';
import { innerPorts, isServiceUrl } from '../../resources/services/values.js';
import type { TaskRecord } from '../../state/record.js';
import { redact } from '../../system/secrets.js';

export const usualPorts: Record<string, number> = { postgres: 5432, redis: 6379, mysql: 3306, mongodb: 27017 };

export function portOf(url: string): number | undefined {
  const usual = Object.entries(usualPorts).find(([scheme]) => url.startsWith(scheme))?.[1];
  return Number(/^[^/]*\/\/(?:[^/]*@)?[^/@]*:(\d+)(?:[/?]|$)/.exec(url)?.[1]) || usual;
}

/** Knows which addresses are a task's own, and which it has been allowed to share. */
export class Addresses {
  readonly #task: TaskRecord;
  readonly #own: string[];

  constructor(task: TaskRecord) {
    this.#task = task;
    const values = [false, true].flatMap((inside) => Object.entries(valuesOf(task, { inside })));
    this.#own = values.flatMap(([name, value]) => (name.endsWith('.url') ? value : []));
  }

  hasPort(port: number): boolean {
    const { first, last } = this.#task.ports;
    return (port >= first && port <= last) || this.#own.some((url) => portOf(url) === port);
  }

  /** What a variable points at outside the task, if anything. Safe to print. */
  leakIn(key: string, value: string): string | undefined {
    if (this.#task.profile.shared.includes(key) || isStandIn(value)) return undefined;
    if (value.includes('://') && standInFor(key, value) !== undefined) {
      return this.#own.some((url) => value.startsWith(url)) || isServiceUrl(this.#task, value)
        ? undefined
        : redact(value);
    }
    const addresses = [...value.matchAll(/\b(?:localhost|127\.0\.0\.1|0\.0\.0\.0):(\d+)/g)];
    const inner = Object.values(innerPorts(this.#task));
    return addresses.find(([, port]) => !this.hasPort(Number(port)) && !inner.includes(Number(port)))?.[0];
  }

  /** The values that the profile lets tasks share, among the caller's variables and these. */
  sharedValues(variables: Record<string, string>): string[] {
    const all = { ...variables, ...environmentFor(this.#task) };
    return this.#task.profile.shared.flatMap((key) => all[key] ?? []);
  }
}
