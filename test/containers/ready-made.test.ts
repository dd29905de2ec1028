import { expect, test } from 'vitest';
import { findProgram } from '../../scripts/programs.js';
import { describeWithEngine, ownsEngine, projectOn } from '../support/engine-suite.js';
import { makeReadyMade } from '../support/ready-made.js';

const profile = {
  compose: {
    files: ['isolate:mail', 'isolate:s3', 'isolate:postgres', 'isolate:redis'],
    services: ['mailpit', 's3', 'postgres', 'redis'],
  },
  env: {
    SMTP: 'smtp://${compose.mailpit.host}:${compose.mailpit.1025}',
    INBOX: 'http://${compose.mailpit.host}:${compose.mailpit.8025}',
    S3: 'http://${compose.s3.host}:${compose.s3.8333}',
    DATABASE_URL: 'postgres://postgres:postgres@${compose.postgres.host}:${compose.postgres.5432}/postgres',
    CACHE: 'redis://${compose.redis.host}:${compose.redis.6379}',
  },
};

describeWithEngine('the ready-made stacks', { images: [] }, (engine) => {
  test('each works with its documented login as soon as up returns', { skip: !ownsEngine }, async ({ skip }) => {
    skip(!process.env.CI && !findProgram('micromamba'), 'Mailpit and SeaweedFS need micromamba on PATH.');
    await Promise.all(['mail', 's3', 'postgres', 'redis'].map((name) => makeReadyMade(engine, name)));
    const { json, sh } = await projectOn(engine, { 'isolation.yaml': profile });
    const before = await engine.inventory();
    await json(['up', 'fix']);

    const curl = 'curl --silent --show-error --fail --noproxy "*"';
    const s3 = `${curl} --aws-sigv4 aws:amz:us-east-1:s3 -H "x-amz-content-sha256: UNSIGNED-PAYLOAD" -u isolate:isolate`;
    await sh('fix', `${s3} -X PUT $S3/uploads; ${s3} -X PUT -H "Content-Type: text/plain" -d stored $S3/uploads/note`);
    expect(await sh('fix', `${s3} $S3/uploads/note`)).toBe('stored');
    const send = `${curl} $SMTP -u any:thing --mail-from shop@example.test --mail-rcpt you@example.test -T -`;
    await sh('fix', `printf 'Subject: Welcome\\r\\n\\r\\nHello\\r\\n' | ${send}`);
    expect(JSON.parse(await sh('fix', `${curl} $INBOX/api/v1/messages`)).messages).toMatchObject([
      { Subject: 'Welcome' },
    ]);
    expect(await sh('fix', 'psql $DATABASE_URL -Atc "SELECT current_user"')).toBe('postgres');
    expect(await sh('fix', 'redis-cli -u $CACHE ping')).toBe('PONG');

    await json(['down', 'fix']);
    expect(await engine.inventory()).toEqual(before);
  });
});
