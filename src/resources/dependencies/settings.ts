import { expand, type Values } from '../../profile/references.js';
import type { TaskRecord } from '../../state/record.js';
import type { Variables } from '../../system/environment.js';
import { resolveUserPath } from '../../system/files.js';

/** pnpm 10 reads the first spelling of a setting, and later versions the second. */
export function pnpmSetting(name: string, value: string): Variables {
  return { [`npm_config_${name}`]: value, [`pnpm_config_${name}`]: value };
}

/** These go to every command of the task, because a later `pnpm add` must agree with the install. */
export function storeVariables({ profile: { dependencies }, repo }: TaskRecord, values: Values): Variables {
  if (typeof dependencies === 'boolean') return {};
  const { store, import: method } = dependencies;
  return {
    ...(store && pnpmSetting('store_dir', resolveUserPath(repo.path, expand(store, values)))),
    ...(method === 'copy' && pnpmSetting('package_import_method', method)),
  };
}
