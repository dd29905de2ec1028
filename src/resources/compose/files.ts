import { join, resolve } from 'node:path';
import { parse } from 'yaml';
import * as z from 'zod/mini';
import { IsolateError } from '../../errors.js';
import type { Profile } from '../../profile/schema.js';
import { entryAt, namesIn, readText } from '../../system/files.js';
import { composeSlot } from '../services/ports.js';

type Compose = NonNullable<Profile['compose']>;

const readyMadePrefix = 'isolate:';
const readyMadeFolder = join(import.meta.dirname, '../compose');

export const isReadyMade = (file: string): boolean => file.startsWith(readyMadePrefix);

/** The files that Compose would find by itself in a folder: the main one, then its override. */
export function discoverFiles(folder: string): string[] {
  const first = (names: string[]): string[] => names.filter((name) => entryAt(join(folder, name))).slice(0, 1);
  const main = first(['compose.yaml', 'compose.yml', 'docker-compose.yml', 'docker-compose.yaml']);
  const overrides = ['compose', 'docker-compose'].flatMap((name) => [`${name}.override.yml`, `${name}.override.yaml`]);
  return main.length > 0 ? [...main, ...first(overrides)] : [];
}

export function filesOf({ files }: Compose, checkout: string): string[] {
  return files ?? discoverFiles(checkout);
}

export function pathOf(file: string, checkout: string): string {
  if (!isReadyMade(file)) return resolve(checkout, file);
  const known = namesIn(readyMadeFolder).map((name) => readyMadePrefix + name.replace(/\.yaml$/, ''));
  if (known.includes(file)) return join(readyMadeFolder, `${file.slice(readyMadePrefix.length)}.yaml`);
  throw new IsolateError('invalid_profile', `There is no stack named ${file}.`, `Use one of: ${known.join(', ')}.`);
}

const portSchema = z.union([z.string(), z.number(), z.object({ target: z.union([z.string(), z.number()]) })]);
const outlineSchema = z.object({
  services: z.record(
    z.string(),
    z.object({ image: z.optional(z.string()), build: z.optional(z.unknown()), ports: z.optional(z.array(portSchema)) }),
  ),
});

export interface ServiceOutline {
  image: string | undefined;
  isBuilt: boolean;
  /** The ports inside the container that it publishes. */
  ports: number[];
}

/** A first look at the services, for which neither Docker nor the task must exist. Compose has the last word. */
export function outline(paths: string[]): Map<string, ServiceOutline> {
  const services = new Map<string, ServiceOutline>();
  for (const [name, { image, build, ports = [] }] of paths.flatMap(servicesIn)) {
    const before = services.get(name);
    services.set(name, {
      image: image ?? before?.image,
      isBuilt: build !== undefined || before?.isBuilt === true,
      ports: [...new Set([...(before?.ports ?? []), ...ports.flatMap(innerPorts)])],
    });
  }
  return services;
}

function servicesIn(path: string): [string, z.output<typeof outlineSchema>['services'][string]][] {
  try {
    return Object.entries(
      outlineSchema.parse(parse(readText(path) ?? '', { merge: true, logLevel: 'error' })).services,
    );
  } catch {
    // Compose says better what is wrong with it.
    return [];
  }
}

function innerPorts(entry: z.output<typeof portSchema>): number[] {
  const text = String(typeof entry === 'object' ? entry.target : entry);
  const [, first, last = first] = /(?:^|:)(\d{1,5})(?:-(\d{1,5}))?(?:\/\w+)?$/.exec(text) ?? [];
  return first ? Array.from({ length: Number(last) + 1 - Number(first) }, (_, index) => Number(first) + index) : [];
}

/** The references of the ports that the chosen services seem to publish, so that the task's range has room for them. */
export function publishedSlots(compose: Compose, checkout: string): string[] {
  const services = outline(filesOf(compose, checkout).map((file) => pathOf(file, checkout)));
  return compose.services.flatMap((name) => services.get(name)?.ports.map((port) => composeSlot(name, port)) ?? []);
}
