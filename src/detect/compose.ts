import { join, posix } from 'node:path';
import { discoverFiles, outline, type ServiceOutline } from '../resources/compose/files.js';
import type { Draft } from './draft.js';
import { type Project, sideline } from './project.js';

const composeFile = /(^|\/)(docker-)?compose([.-](dev|development|local))?\.ya?ml$/;
const postgresImage = /(^|\/)(postgres(ql)?|postgis|pgvector|timescaledb)(:|@|$)/;
const plainPostgresImage = /^((docker\.io\/)?(library\/)?postgres|(docker\.io\/)?bitnami\w*\/postgresql)(:|@|$)/;
const redisImage = /(^|\/)(redis|valkey)(:|@|$)/;
const databaseBrowser = /adminer|pgadmin|pgweb|redis-?(insight|commander)/;

/** An address with nothing in it that could be a secret. */
const localAddress = /^([a-z+]+:\/\/)?(?:localhost|127\.0\.0\.1|0\.0\.0\.0):(\d+)((?:\/[a-z_-]{1,20})*\/?)$/;

/** Gives each task the services of the project's compose file: built in where that is quicker, else from the file. */
export function draftCompose(draft: Draft, project: Project, settings: Map<string, string>): void {
  const files = findFiles(project);
  const chosen = new Map<string, ServiceOutline>();
  const leaveOut = (name: string, why: string): void =>
    draft.guess(`${name} in ${files[0]} ${why}, so it is not under \`compose.services\`.`);
  for (const file of files.filter((file) => outline([join(project.root, file)]).size === 0)) {
    draft.leave(`No service could be read from ${file}. Check that it is YAML in UTF-8: \`docker compose config\`.`);
  }
  for (const [name, service] of outline(files.map((file) => join(project.root, file)))) {
    const { image = '', isBuilt, isOptional, ports } = service;
    if (isOptional || databaseBrowser.test(image)) continue;
    if (isBuilt) leaveOut(name, 'is built from source');
    else if (isOwnImage(project, image)) leaveOut(name, "is this project's own image");
    else if (postgresImage.test(image)) draftPostgres(draft, name, image);
    else if (redisImage.test(image)) draft.set(['redis'], true, `In place of the compose service ${name}.`);
    // One that publishes nothing serves other services, and comes along with those that depend on it.
    else if (ports.length > 0) chosen.set(name, service);
  }
  if (chosen.size === 0) return;
  const services = [...chosen.keys()];
  draft.set(['compose'], { files, services }, `Each task runs its own ${services.join(', ')} from ${files[0]}.`);
  draftVariables(draft, chosen, settings);
}

/** A project's compose file is often for those who host it, and runs the release of what a task has as source. */
function isOwnImage({ packages }: Project, image: string): boolean {
  const top = packages.find(({ folder }) => folder === '.');
  return posix.basename(image).replace(/[:@].*/, '') === top?.name?.split('/').at(-1);
}

function findFiles({ root, files }: Project): string[] {
  const depth = (file: string): number => file.split('/').length;
  const [nearest] = files
    .filter((file) => composeFile.test(file) && !sideline.test(file))
    .sort((a, b) => depth(a) - depth(b));
  if (!nearest) return [];
  const folder = posix.dirname(nearest);
  // An override that git ignores would not be in a task.
  const usual = discoverFiles(join(root, folder)).map((name) => posix.join(folder, name));
  return files.includes(usual[0] ?? '') ? usual.filter((file) => files.includes(file)) : [nearest];
}

function draftPostgres(draft: Draft, name: string, image: string): void {
  draft.guess(
    `The built-in server replaces the compose service ${name}: a database there takes milliseconds. To keep ${name}, list it under \`compose.services\`.`,
  );
  if (!draft.has(['databases'])) draft.set(['databases', 'main'], {});
  if (plainPostgresImage.test(image) || image.includes('$')) return;
  draft.set(['postgres', 'image'], image, `The built-in server runs on the image of ${name}, for its extensions.`);
}

/** Points the variables that name a published port at the task's own. */
function draftVariables(draft: Draft, services: Map<string, ServiceOutline>, settings: Map<string, string>): void {
  const targets = new Map(
    [...services].flatMap(([name, { ports }]) =>
      ports.map(({ inner, outer }) => [
        String(outer),
        { host: `\${compose.${name}.host}`, port: `\${compose.${name}.${inner}}` },
      ]),
    ),
  );
  for (const [key, value] of settings) {
    const [, scheme = '', number = key.endsWith('_PORT') ? value : '', path] = localAddress.exec(value) ?? [];
    const target = targets.get(number);
    if (!target || draft.has(['env', key])) continue;
    draft.set(['env', key], path === undefined ? target.port : `${scheme}${target.host}:${target.port}${path}`);
    const hostKey = key.replace(/_PORT$/, '_HOST');
    if (hostKey !== key && settings.has(hostKey)) draft.set(['env', hostKey], target.host);
  }
}
