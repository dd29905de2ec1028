import { type Protocol, protocols } from '../system/protocols.js';
import { type KeyPath, referencesIn, textsIn } from './references.js';
import { type Profile, serviceSettings } from './schema.js';

interface ComposePort {
  root: 'compose';
  service: string;
  innerPort: number;
}

/** The port that a reference such as `compose.mail.1025` means. */
export function composeEndpoint(reference: string): ComposePort | undefined {
  const [, service, port] = /^compose\.(.+)\.([1-9]\d{0,4})$/.exec(reference) ?? [];
  return service && Number(port) <= 65_535 ? { root: 'compose', service, innerPort: Number(port) } : undefined;
}

/** The ports of compose services that the profile refers to. They are published even if the files do not say so. */
export const referencedPorts = (profile: Profile): ComposePort[] =>
  [...referencesOf(profile)].flatMap((name) => composeEndpoint(name) ?? []);

/** The service that a profile can ask for in place of a server of this kind, if the schema offers one. */
export const offeredService = (kind: string | undefined): Protocol['service'] =>
  protocols.find((known) => known.kind === kind && (known.service?.key ?? '') in serviceSettings)?.service;

export function declaredServices(profile: Profile): { key: string; hasPassword: boolean }[] {
  return Object.entries(serviceSettings).flatMap(([key, read]) => {
    const settings = read(profile);
    return settings ? { key, hasPassword: settings === true || settings.password !== false } : [];
  });
}

/** Whether the profile tells the project where a service is, and not how to get in. */
export function lacksPassword(profile: Profile, service: string): boolean {
  if (!declaredServices(profile).some(({ key, hasPassword }) => key === service && hasPassword)) return false;
  const named = referencesOf(profile);
  return named.has(`${service}.port`) && !named.has(`${service}.password`) && !named.has(`${service}.url`);
}

const referencesOf = (profile: Profile): Set<string> =>
  new Set([...textsIn(profile)].flatMap(([, text]) => referencesIn(text)));

/** The references to services that a profile may use. */
export function serviceReferences(profile: Profile): string[] {
  const services = profile.compose?.services ?? [];
  return [
    ...declaredServices(profile).flatMap(({ key }) =>
      ['url', 'host', 'password', 'port'].map((field) => `${key}.${field}`),
    ),
    ...services.map((service) => `compose.${service}.host`),
    ...[...referencesOf(profile)].filter((name) => services.includes(composeEndpoint(name)?.service ?? '')),
  ];
}

export function* serviceProblems(profile: Profile): Generator<{ path: KeyPath; cause: string; suggestion: string }> {
  const { container, postgres } = profile;
  if (postgres.image && postgres.bin) {
    yield { path: ['postgres', 'image'], cause: '`postgres` has both `bin` and `image`.', suggestion: 'Keep one.' };
  }
  if (!container) return;
  if ((container.image === undefined) === (container.build === undefined)) {
    yield { path: ['container'], cause: '`container` needs either `image` or `build`.', suggestion: 'Set just one.' };
  }
  for (const name of Object.keys(container.ports).filter((name) => !profile.ports.includes(name))) {
    const cause = `The task has no port named \`${name}\`.`;
    yield { path: ['container', 'ports', name], cause, suggestion: 'Add it to `ports` at the top of the profile.' };
  }
}
