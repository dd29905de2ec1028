// Stand-ins for the public images of the ready-made stacks: the real programs, started as those images start them.
import fs from 'node:fs';
import { join } from 'node:path';
import { parse } from 'yaml';
import { makeImage, recipes } from './engine-images.js';
import { condaProgram } from './tool-cache.js';

const startPostgres = `
cd /var/lib/postgresql/data
echo "$POSTGRES_PASSWORD" > /tmp/password
[ -d cluster ] || initdb --no-sync --pwfile /tmp/password cluster
echo 'host all all all scram-sha-256' >> cluster/pg_hba.conf
exec postgres -D cluster -k /tmp -h 0.0.0.0`;

const builders = {
  async mail(engine) {
    const programs = { mailpit: await condaProgram('mailpit') };
    return [await makeImage(engine, 'mail', { programs }), 'RUN ln -s /bin/mailpit /', 'ENTRYPOINT ["/mailpit"]'];
  },
  async s3(engine) {
    const programs = { weed: await condaProgram('seaweedfs', 'weed') };
    // `ldd` does not name the loader of a program that needs no library.
    const paths = ['/lib64/ld-linux-x86-64.so.2', '/lib/ld-linux-aarch64.so.1'].filter(fs.existsSync);
    return [await makeImage(engine, 's3', { programs, paths }), 'ENTRYPOINT ["weed"]'];
  },
  postgres: async (engine) => [
    await makeImage(engine, 'postgres', { ...recipes.postgres(), changes: [] }),
    'RUN mkdir /var/lib/postgresql/data && chown postgres /var/lib/postgresql/data',
    'USER postgres',
    'STOPSIGNAL SIGINT',
    `CMD ${JSON.stringify(['sh', '-ec', startPostgres])}`,
  ],
  redis: async (engine) => [await makeImage(engine, 'redis'), 'WORKDIR /data'],
};

export const stackFile = (name) => join(import.meta.dirname, `../../compose/${name}.yaml`);

/** Gives the engine the image that `isolate:<name>` names. */
export async function makeReadyMade(engine, name) {
  const [{ image }] = Object.values(parse(fs.readFileSync(stackFile(name), 'utf8')).services);
  const [base, ...lines] = await builders[name](engine);
  await engine.docker(['build', '--quiet', '--tag', image, '-'], { input: [`FROM ${base}`, ...lines].join('\n') });
}
