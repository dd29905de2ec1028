import { expandAll, referencesIn, textsIn, type Values } from '../../profile/references.js';
import type { Profile } from '../../profile/schema.js';
import { declaredServices, lacksPassword } from '../../profile/services.js';
import { type Variables, without } from '../../system/environment.js';
import { serviceNamed } from '../../system/protocols.js';
import { clientVariables, databaseUrls, mainKey } from '../../task/databases.js';
import { composeVariables, isInside, urlFrom } from '../../task/endpoints.js';
import type { Checkout } from '../../task/record.js';
import { type Viewpoint, valuesOf } from '../../task/values.js';
import { storeOf, storeVariables } from '../dependencies/ecosystems/index.js';
import { wholeConnections } from './whole-connections.js';

/** The profile's `env`, with the defaults that make its ports and databases reachable. */
export function profileVariables(task: Checkout, viewpoint?: Viewpoint): Variables {
  return expandAll(profileTemplates(task), valuesOf(task, viewpoint));
}

/** The same with its references. One part of a connection brings the others. */
export function profileTemplates(task: Checkout): Variables {
  const { env } = task.profile;
  return { ...defaultVariables(task.profile), ...wholeConnections({}, { task, set: env }), ...env };
}

/** Between a change to the profile and the next look at the files, a reference may have lost its value. */
function expandKnown(templates: Variables, values: Values): Variables {
  const isLost = (key: string): boolean => referencesIn(templates[key] ?? '').some((name) => !(name in values));
  return expandAll(without(templates, isLost), values);
}

export function defaultVariables(profile: Profile): Variables {
  const key = mainKey(profile);
  const named = [...textsIn([profile.env, profile.envFiles])].flatMap(([, text]) => referencesIn(text));
  const names = (root: string): boolean => named.some((name) => name.startsWith(`${root}.`));
  return {
    PORT: profile.ports[0] ? `\${ports.${profile.ports[0]}}` : '${ports.first}',
    ...(key && !names('databases') && { DATABASE_URL: `\${databases.${key}.url}` }),
    ...Object.fromEntries(declaredServices(profile).flatMap(({ key }) => serviceDefaults(profile, key, names(key)))),
  };
}

function serviceDefaults(profile: Profile, key: string, isNamed: boolean): [string, string][] {
  const { urlVariable = '', passwordVariable = '' } = serviceNamed(key) ?? {};
  if (!isNamed) return [[urlVariable, `\${${key}.url}`]];
  return lacksPassword(profile, key) ? [[passwordVariable, `\${${key}.password}`]] : [];
}

/** All that the task sets for its commands. */
export function taskVariables(task: Checkout, viewpoint: Viewpoint = {}): Variables {
  const database = databaseUrls(task)[mainKey(task.profile) ?? ''];
  const values = valuesOf(task, viewpoint);
  const logins = task.endpoints.filter(({ password }) => password);
  return {
    ...expandKnown(task.blocked, values),
    ...storeVariables(storeOf(task, values)),
    ...(database && clientVariables(urlFrom(isInside(task, viewpoint), viewpoint.database ?? database))),
    ...Object.fromEntries(logins.map(({ root, password }) => [serviceNamed(root)?.clientVariable, password])),
    ...composeVariables(task),
    ...profileVariables(task, viewpoint),
    ISOLATE_TASK: task.name,
    ISOLATE_TASK_ID: task.id,
  };
}
