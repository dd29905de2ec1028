import { type Digest, type Entry, findEntry, type StoredEntry } from '../../steps/cache/store.js';
import type { Measured } from '../../steps/step.js';
import type { StepContext } from '../../task/resource.js';
import { valuesKey } from '../dependencies/reads.js';
import { contentsOf, type SetupStep, type Surroundings } from './keys.js';

/** A step that may be cached, in a checkout that has had all those before it. */
export interface CachedStep {
  context: StepContext;
  surroundings: Surroundings;
  step: SetupStep;
  /** Its inputs. */
  files: Measured['files'];
  key: string;
  earlier: { outputs: string[]; digest: Digest }[];
}

export const nameOf = (steps: SetupStep[], index: number): string =>
  steps.length > 1 ? `setup ${index + 1}` : 'setup';

export function lookUp({ context, surroundings, key, earlier }: CachedStep): StoredEntry | undefined {
  const fits = ({ needs }: Entry): boolean =>
    (needs.history ?? surroundings.history) === surroundings.history &&
    needs.values === valuesKey(needs.variables, surroundings.inherited) &&
    earlier.every(({ digest }, index) => {
      const { names, contents = digest.contents } = needs.earlier[index] ?? {};
      return names === digest.names && contents === digest.contents;
    }) &&
    needs.contents === contentsOf(context.task.worktree.path, needs.files);
  return findEntry(context.repo.id, key, fits);
}
