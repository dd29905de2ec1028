// Prints how many ms a Postgres container takes through testcontainers, to its first query. It runs beside the engine.
import { randomUUID } from 'node:crypto';
import { GenericContainer, Wait } from 'testcontainers';
import { query } from './postgres.js';

const [image, count] = process.argv.slice(2);
const password = randomUUID();
// What the official image's entry point does, less its trial start of the server.
const script = `cd /tmp; echo "$PASSWORD" > password
initdb -D db -U postgres --pwfile password -A scram-sha-256 --no-locale
echo 'host all all all scram-sha-256' >> db/pg_hba.conf
exec postgres -D db -h '*' -k ''`;

for (let sample = 0; sample < Number(count); sample++) {
  const start = performance.now();
  const container = await new GenericContainer(image)
    .withUser('postgres')
    .withEnvironment({ PASSWORD: password })
    .withCommand(['sh', '-ec', script])
    .withExposedPorts(5432)
    .withWaitStrategy(Wait.forLogMessage('ready to accept connections'))
    .start();
  await query(`postgres://postgres:${password}@127.0.0.1:${container.getMappedPort(5432)}/postgres`, 'select');
  console.log(performance.now() - start);
  await container.stop();
}
