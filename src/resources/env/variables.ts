import { expandAll, referencesIn, textsIn } from '../../profile/references.js';
import type { Profile } from '../../profile/schema.js';
import type { TaskRecord } from '../../state/record.js';
import type { Variables } from '../../system/environment.js';
import { storeVariables } from '../dependencies/settings.js';
import { clientVariables, databaseUrls, mainKey } from '../postgres/urls.js';
import { type Viewpoint, valuesOf } from './values.js';

/** The profile's `env`, with the defaults that make its ports and databases reachable. */
export function profileVariables(task: TaskRecord, viewpoint?: Viewpoint): Variables {
  return expandAll({ ...defaults(task.profile), ...task.profile.env }, valuesOf(task, viewpoint));
}

function defaults(profile: Profile): Variables {
  const key = mainKey(profile);
  const namesDatabase = [...textsIn([profile.env, profile.envFiles])].some(([, text]) =>
    referencesIn(text).some((name) => name.startsWith('databases.')),
  );
  return {
    PORT: profile.ports[0] ? `\${ports.${profile.ports[0]}}` : '${ports.first}',
    ...(key && !namesDatabase && { DATABASE_URL: `\${databases.${key}.url}` }),
  };
}

/** All that the task sets for its commands. */
export function taskVariables(task: TaskRecord, viewpoint: Viewpoint = {}): Variables {
  const database = databaseUrls(task)[mainKey(task.profile) ?? ''];
  return {
    ...task.blocked,
    ...storeVariables(task, valuesOf(task, viewpoint)),
    ...(database && clientVariables(viewpoint.database ?? database)),
    ...profileVariables(task, viewpoint),
    ISOLATE_TASK: task.name,
    ISOLATE_TASK_ID: task.id,
  };
}
