// In pnpm 10, pnpm-workspace.yaml outranks variables. Only arguments and a hook outrank that file.

import { rmSync } from 'node:fs';
import { basename, join } from 'node:path';
import { readLine } from '../../../../system/files.js';
import { writeWhole } from '../../../../system/write.js';
import { inLinkedGitDir } from '../../../../task/location.js';
import type { PlannedInstall } from '../../ecosystem.js';

const settings = {
  packageImportMethod: 'clone-or-copy',
  enableGlobalVirtualStore: false,
  sideEffectsCache: false,
  sideEffectsCacheRead: false,
  sideEffectsCacheWrite: false,
};

export const pnpmHookOf = (checkout: string): string | undefined => inLinkedGitDir(checkout, 'isolate-pnpmfile.cjs');

/** The hook takes the place of a user's own global pnpmfile, so only a project that needs it gets one. */
function needsPnpmHook(checkout: string, installInputs: string[]): boolean {
  const sharing = /(packageImportMethod\W+(auto|hardlink)|(enableGlobalVirtualStore|sideEffectsCache)\W+true)\b/;
  return installInputs.some(
    (path) => basename(path) === 'pnpm-workspace.yaml' && sharing.test(readLine(join(checkout, path)) ?? ''),
  );
}

/** The hook then hides itself: pnpm would note in the lockfile that there was one. */
const hook = `exports.hooks = {
  updateConfig(config) {
    const pnpmfile = [config.pnpmfile ?? []].flat().filter((file) => file !== config.globalPnpmfile);
    if (!pnpmfile.some((file) => require(file).hooks)) delete config.hooks.calculatePnpmfileChecksum;
    return { ...config, ...${JSON.stringify(settings)}, pnpmfile, globalPnpmfile: undefined };
  },
};
`;

export function providePnpmHook(checkout: string, installs: PlannedInstall[]): void {
  const path = pnpmHookOf(checkout);
  if (!path) return;
  if (installs.some(({ isPrivate, files }) => isPrivate && needsPnpmHook(checkout, files.inputs)))
    writeWhole(path, hook);
  else rmSync(path, { force: true });
}
