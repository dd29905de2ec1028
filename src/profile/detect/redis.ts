import type { Draft } from './draft.js';

export function draftRedis(draft: Draft, settings: Map<string, string>): void {
  if (settings.get('REDIS_ENABLED') === 'false') return;
  for (const [key, value] of settings) {
    if (/^rediss?:\/\//.test(value)) {
      draft.leave(`${key} names a Redis, which tasks cannot reach. List it under \`shared\`, or set it under \`env\`.`);
    } else if (key === 'REDIS_HOST' && value !== '') {
      draft.leave('All tasks would share the Redis in REDIS_HOST. Set it under `env` if that matters.');
    }
  }
}
