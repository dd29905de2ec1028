import type { KeyPath } from '../../profile/references.js';
import type { Profile } from '../../profile/schema.js';
import { parseComposeSlot, redisSlot, referencedSlots } from './ports.js';

/** The `redis.*` and `compose.*` references that a profile may use. */
export function serviceReferences(profile: Profile): string[] {
  const services = profile.compose?.services ?? [];
  return [
    ...(profile.redis ? ['redis.url', 'redis.host', redisSlot] : []),
    ...services.map((service) => `compose.${service}.host`),
    ...referencedSlots(profile).filter((slot) => services.includes(parseComposeSlot(slot)?.service ?? '')),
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
