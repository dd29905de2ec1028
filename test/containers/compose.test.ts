import { once } from 'node:events';
import fs from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { makeImage, recipes } from '../support/engine-images.js';
import {
  asOrdinaryUser,
  describeWithEngine,
  localRegistry,
  ownsEngine,
  projectOn,
  watchedService,
  webService,
} from '../support/engine-suite.js';
import { command, exists, read, write } from '../support/sandbox.js';
import { lineOf } from '../support/servers.js';

const stackOf = (services, profile = {}, rest = {}) => ({
  'compose.yaml': { services, ...rest },
  'isolation.yaml': { compose: { services: Object.keys(services) }, ...profile },
});

/** Prints a line for each such event on the engine from now on. */
const watch = (box, ...filters) =>
  box.run(box.root, 'docker', ['events', `--since=${Date.now() / 1000}`, ...filters.map((text) => `--filter=${text}`)]);

/** Room for the engine's own bridge and seven networks, so that it can be filled in a moment. */
const flags = ['--default-address-pool', 'base=10.211.0.0/21,size=24'];

describeWithEngine('compose stacks', { images: ['busybox', 'redis'], flags }, (engine) => {
  test('a file with fixed names, ports, addresses and tags runs twice beside the original, which down spares', async () => {
    const stack = {
      name: 'isolate-test-fixed',
      services: {
        db: webService({
          container_name: 'isolate-test-db',
          ports: ['15432:80', '15432:80/udp'],
          volumes: ['data:/data'],
          networks: { back: { ipv4_address: '10.212.0.10' } },
        }),
        app: webService({
          build: '.',
          image: 'isolate-test/app:dev',
          ports: undefined,
          networks: ['back'],
          depends_on: ['db'],
        }),
        job: { image: 'isolate-test/app:dev', pull_policy: 'never', command: 'cat /built', networks: ['back'] },
        unused: { image: 'isolate-test/absent', profiles: ['never'] },
      },
      volumes: { data: { name: 'isolate-test-data' } },
      networks: { back: { name: 'isolate-test-back', ipam: { config: [{ subnet: '10.212.0.0/24' }] } } },
    };
    const { box, repo, json, sh, get, output } = await projectOn(engine, {
      'compose.yaml': stack,
      Dockerfile: 'FROM isolate-test/busybox\nCOPY README.md /built\n',
      'isolation.yaml': { compose: { services: ['app', 'job'] }, env: { APP_PORT: '${compose.app.80}' } },
    });
    await output('docker', 'compose', 'up', '--detach', '--build');
    onTestFinished(async () => void (await output('docker', 'compose', 'down', '--volumes')));
    await output('docker', 'compose', 'exec', '-T', 'db', 'sh', '-c', 'echo developer > /data/owner');
    const before = await engine.inventory();
    const theirImage = await engine.docker(['images', '--quiet', 'isolate-test/app:dev']);

    await box.git(repo, 'switch', '--quiet', '--create', 'two');
    await box.commit(repo, { 'README.md': 'second\n' });
    await box.git(repo, 'switch', '--quiet', 'main');
    const tasks = await Promise.all(['one', 'two'].map((name) => json(['up', name])));

    for (const { name, path, services, env, notices } of tasks) {
      // A bare `docker compose` is the task's, and the service still answers to its container's old name.
      await sh(name, `docker compose exec -T db sh -c 'echo ${name} > /data/owner'`);
      expect(await sh(name, 'docker compose exec -T app wget -qO- isolate-test-db/owner')).toBe(name);
      expect(Object.keys(services).sort()).toEqual(['app', 'db', 'job']);
      expect(env.APP_PORT).toBe(String(services.app.ports[80]));
      expect(notices).toEqual([expect.stringContaining('back has lost its fixed addresses')]);
      expect(await box.git(path, 'status', '--porcelain')).toBe('');
    }
    expect(await Promise.all(tasks.map(({ services }) => get(services.db.ports[80], '/owner')))).toEqual([
      'one',
      'two',
    ]);
    expect((await json(['logs', 'one', 'job'])).logs).toEqual({ job: ['# Shop'] });
    expect((await json(['logs', 'two', 'job'])).logs).toEqual({ job: ['second'] });

    const preview = await json(['down', 'one', '--dry-run']);
    expect(preview.tasks[0]).toMatchObject({
      services: ['app', 'db', 'job'],
      volumes: [expect.stringMatching(/_data$/)],
    });
    await json(['down', '--all']);
    expect(await engine.inventory()).toEqual(before);
    expect(await engine.docker(['images', '--quiet', 'isolate-test/app:dev'])).toBe(theirImage);
    expect(await get(15432, '/owner')).toBe('developer');
  });

  test('what cannot be made private is named, and is never removed', async () => {
    await engine.docker(['volume', 'create', 'isolate-test-outside']);
    onTestFinished(async () => void (await engine.docker(['volume', 'rm', 'isolate-test-outside'])));
    const agent = { image: 'isolate-test/busybox', network_mode: 'host', volumes: ['kept:/kept', '../cache:/cache'] };
    const volumes = { kept: { external: true, name: 'isolate-test-outside' } };
    const { json } = await projectOn(engine, stackOf({ agent: { ...agent, command: 'true' } }, {}, { volumes }));

    const notices = (await json(['up', 'fix'])).notices.join('\n');
    expect(notices).toContain("the machine's network and ports, which agent uses");
    expect(notices).toContain('the external volume isolate-test-outside');
    expect(notices).toMatch(/shop\.worktrees\/cache, which agent mounts/);
    const { findings } = await json(['doctor', 'fix'], { status: 1 });
    expect(findings.map(({ check }) => check)).toEqual(['containers', 'containers', 'containers']);
    await json(['down', 'fix']);
    expect((await engine.inventory()).volumes).toContain('isolate-test-outside');
  });

  test("someone else's container that has joined the task's network only leaves it", async () => {
    const { json } = await projectOn(engine, stackOf({ web: webService() }));
    const before = await engine.inventory();
    const { env } = await json(['up', 'fix']);
    const network = `--network=${env.COMPOSE_PROJECT_NAME}_default`;
    const guest = await engine.docker(['run', '--detach', network, 'isolate-test/busybox', 'sleep', '600']);
    onTestFinished(async () => void (await engine.docker(['rm', '--force', guest])));

    await json(['down', 'fix']);
    expect((await engine.inventory()).networks).toEqual(before.networks);
    expect(await engine.docker(['inspect', '--format={{.State.Running}}', guest])).toBe('true');
  });

  test("a command that names the project's compose file still acts on the task's stack", async () => {
    const file = 'dev stack/compose.yaml';
    const web = watchedService({ container_name: 'isolate-test-web', ports: ['15433:80'], volumes: ['data:/data'] });
    const { box, repo, json, sh, get, output } = await projectOn(engine, {
      [file]: { name: 'isolate-test-own', services: { web }, volumes: { data: { name: 'isolate-test-own-data' } } },
      'more.yaml': { services: { extra: { image: 'isolate-test/busybox' } } },
      'package.json': { scripts: { reset: `docker compose -p isolate-test-own -f "${file}" down -v` } },
      'isolation.yaml': { compose: { files: [file], services: ['web'] }, dependencies: false },
    });
    const theirs = (...args) => output('docker', 'compose', '-f', file, ...args);
    await theirs('run', '--rm', '-T', 'web', 'sh', '-c', 'echo developer > /data/owner');
    onTestFinished(async () => void (await theirs('down', '--volumes')));
    const before = await engine.inventory();
    const { path, services, env } = await json(['up', 'fix']);

    await sh('fix', 'npm run reset');
    expect(await engine.inventory()).toEqual(before);
    await sh('fix', `cd "dev stack"; docker compose --ansi never --file=./compose.yaml up --wait`);
    await sh('fix', `docker compose "-f${file}" exec -T web sh -c 'echo "$0" > /data/owner' '-f * $x'`);
    expect(await get(services.web.ports[80], '/owner')).toBe('-f * $x');
    const afterOptions = await sh('fix', `docker --log-level error compose -f "${file}" config --format json`);
    expect(JSON.parse(afterOptions).volumes.data.name).toBe(`${env.COMPOSE_PROJECT_NAME}_data`);

    const script = `eval "$("$@" env fix)"; cd "${path}"; docker compose -f "${file}" config --format json`;
    const inShell = await output('sh', '-ec', script, 'sh', process.execPath, command);
    expect(JSON.parse(inShell).volumes.data.name).toBe(`${env.COMPOSE_PROJECT_NAME}_data`);
    expect((await box.isolate(repo, ['env', 'fix', '--format', 'dotenv'])).stdout).not.toMatch(/^PATH=/m);

    expect(await sh('fix', 'docker compose -f more.yaml config --services')).toBe('extra');
    const mixed = await box.isolate(repo, [
      'exec',
      'fix',
      '--',
      'docker',
      'compose',
      '-f',
      file,
      '-f',
      'more.yaml',
      'down',
    ]);
    expect([mixed.exitCode, mixed.stderr]).toEqual([2, expect.stringContaining('more.yaml is not part of this')]);
    await json(['down', 'fix']);
    expect(await theirs('run', '--rm', '-T', 'web', 'cat', '/data/owner')).toBe('developer');
  });

  test('a data folder that the engine would make for root becomes a volume, and committed folders stay', async () => {
    const db = webService({ volumes: ['./pgdata:/var/lib/postgresql/data', './seeds:/data'] });
    const reader = webService({ volumes: ['./pgdata:/copy:ro'] });
    const { json, sh } = await projectOn(engine, { ...stackOf({ db, reader }), 'seeds/one': 'seed' });
    const before = await engine.inventory();
    const { path, notices } = await json(['up', 'fix']);
    expect(notices).toEqual([expect.stringContaining('keeps pgdata in a volume')]);
    await sh('fix', 'docker compose exec -T db cp /data/one /var/lib/postgresql/data');

    await json(['up', 'fix']);
    expect(await sh('fix', 'docker compose exec -T reader cat /copy/one')).toBe('seed');
    expect(exists(path, 'pgdata')).toBe(false);
    await json(['down', 'fix']);
    expect(await engine.inventory()).toEqual(before);
  });

  test('a file in a subfolder gets variables and secrets from the top .env and from its own', async () => {
    const web = webService({ environment: { WHAT: '${TOP} ${BOTH}' }, secrets: ['key'] });
    const { box, repo, json, sh } = await projectOn(engine, {
      'infra/compose.yaml': { services: { web }, secrets: { key: { environment: 'KEY' } } },
      'infra/.env': 'BOTH=near\n',
      'isolation.yaml': { compose: { files: ['infra/compose.yaml'], services: ['web'] } },
    });
    await box.git(repo, 'add', '--force', 'infra/.env');
    await box.commit(repo);
    await box.git(repo, 'push', '--quiet', 'origin', 'main');
    write(repo, { '.env': 'TOP=top\nBOTH=far\nKEY=hunter2\n' });
    await json(['up', 'fix', '--base', 'head']);
    const script = `docker compose exec -T web sh -c 'echo $WHAT $(cat /run/secrets/key)'`;
    expect(await sh('fix', script)).toBe('top near hunter2');
  });

  test("replicas do not fight over a port, and a port of a service on another's network is refused", async () => {
    const services = {
      web: webService({ deploy: { replicas: 2 } }),
      side: { image: 'isolate-test/busybox', command: 'true', network_mode: 'service:web' },
    };
    const { box, json } = await projectOn(engine, stackOf(services));
    const { path, notices } = await json(['up', 'fix']);
    expect(notices).toEqual([expect.stringContaining('web runs once')]);

    await box.commit(path, stackOf(services, { env: { SIDE: '${compose.side.81}' } }));
    const { error } = await json(['up', 'fix'], { status: 2 });
    expect(error.hint).toContain('Refer to that port of web');
  });

  test('up follows edits and keeps the data, a slow port is waited for, and logs follow', async () => {
    // It listens only once it has refused two connections, so an `up` that does not wait for it cannot succeed.
    const refusals = `awk '/^Tcp: [0-9]/ { print $$15 }' /proc/net/snmp`;
    const late = {
      command: [
        'sh',
        '-c',
        `until [ $$(${refusals}) -ge 2 ]; do sleep 0.05; done; echo "serving $$WHAT"; exec httpd -f -v -h /data`,
      ],
      ports: undefined,
      healthcheck: {},
    };
    const web = webService({ ...late, volumes: ['/data'], environment: { WHAT: 'a $$5 page' } });
    const profile = { env: { WEB: '${compose.web.80}' }, setup: ['busybox wget -S 127.0.0.1:$WEB 2>&1 | grep 404'] };
    const { box, repo, json, sh, get } = await projectOn(engine, stackOf({ web }, profile));
    const before = await engine.inventory();
    const { path, services } = await json(['up', 'fix']);
    await sh('fix', `docker compose exec -T web sh -c 'echo kept > /data/page'`);

    const following = box.isolate(repo, ['logs', 'fix', 'web', '--follow']);
    await lineOf(following, /^serving a \$5 page$/);
    await Promise.all([lineOf(following, /response:200/), get(services.web.ports[80], '/page')]);

    const crowded = { ...web, ports: ['19001-19012:9001-9012'] };
    await box.commit(path, stackOf({ web: crowded }, profile));
    const grown = await json(['up', 'fix']);
    expect(Object.keys(grown.services.web.ports)).toHaveLength(13);
    expect(await get(grown.services.web.ports[80], '/page')).toBe('kept');
    expect((await following).exitCode).toBe(0);

    await box.commit(path, { 'isolation.yaml': {} });
    expect((await json(['up', 'fix'])).services).toEqual({});
    await json(['down', 'fix']);
    expect(await engine.inventory()).toEqual(before);
  });

  test("up does not sit out a health check's interval, and still waits for it to pass", async () => {
    const passesThirdTime = 'echo >> /runs; test $$(wc -l < /runs) -ge 3 && touch /warm';
    const web = webService({ healthcheck: { test: passesThirdTime, interval: '1h' } });
    const setup = ['docker compose exec -T web test -f /warm'];
    const { json } = await projectOn(engine, stackOf({ web }, { setup }));
    expect((await json(['up', 'fix'])).state).toBe('ready');
  });

  test('an unhealthy or crashing service fails up with what it said, and up resumes once it is fixed', async () => {
    const healthcheck = { test: 'cat /ok/flag', interval: '100ms', retries: 2 };
    const sick = watchedService({ healthcheck, volumes: ['./ok:/ok:ro'], environment: { WHAT: 'badly' } });
    const files = stackOf({ sick, next: watchedService({ depends_on: { sick: { condition: 'service_healthy' } } }) });
    const { box, json } = await projectOn(engine, { ...files, 'ok/.keep': '' });

    const { error } = await json(['up', 'fix'], { status: 1 });
    expect(error.code).toBe('container_failed');
    expect(error.message).toMatch(/sick is unhealthy\.\nIts health check said: .*\/ok\/flag.*\nserving badly/);
    const { state, services, path } = await json(['status', 'fix']);
    expect([state, services.sick.state]).toEqual(['failed', 'unhealthy']);
    await box.commit(path, { 'ok/flag': '' });
    expect((await json(['up', 'fix'])).state).toBe('ready');

    await box.commit(path, stackOf({ crash: watchedService({ command: ['sh', '-c', 'echo no licence; exit 7'] }) }));
    const crashed = await json(['up', 'fix'], { status: 1 });
    expect(crashed.error.message).toMatch(/crash has ended with status 7\.\n(.*\n)?no licence/);
  });

  test('a job that fails after up has returned shows in status and doctor', async () => {
    const command = ['sh', '-c', 'until test -e /gate/open; do sleep 0.1; done; exit 3'];
    const job = { image: 'isolate-test/busybox', command, volumes: ['./gate:/gate:ro'] };
    const { box, json } = await projectOn(engine, { ...stackOf({ job }), 'gate/.keep': '' });
    await box.commit((await json(['up', 'fix'])).path, { 'gate/open': '' });

    await expect
      .poll(async () => (await json(['status', 'fix'])).services.job.state, { timeout: 30_000 })
      .toBe('unhealthy');
    expect((await json(['doctor', 'fix'], { status: 1 })).findings).toMatchObject([{ message: 'job is unhealthy.' }]);
  });

  test.each(['network', 'container'])('down leaves nothing of an up killed as a %s is made', async (kind) => {
    const profile = { container: { image: 'isolate-test/busybox' }, redis: { image: 'isolate-test/redis' } };
    const { box, repo, json } = await projectOn(engine, stackOf({ web: webService({ volumes: ['/data'] }) }, profile));
    const before = await engine.inventory();
    const events = watch(box, `type=${kind}`, 'event=create');
    const doomed = box.isolate(repo, ['up', 'fix']);
    await once(events.stdout, 'data');
    doomed.kill('SIGKILL');
    events.kill();
    await doomed;
    await json(['down', 'fix']);
    expect(await engine.inventory()).toEqual(before);
  });

  test('a service named redis has its own state, port and log beside the Redis of the task', async () => {
    const redis = watchedService({ ports: ['6379'], environment: { WHAT: 'the stack' } });
    const { json } = await projectOn(engine, stackOf({ redis }, { redis: true }));
    const { services, env } = await json(['up', 'fix']);
    const port = Number(new URL(env.REDIS_URL).port);
    expect(services).toEqual({
      redis: { state: 'running', ports: { 6379: port } },
      'compose.redis': { state: 'running', ports: { 6379: port - 1 } },
    });
    expect((await json(['logs', 'fix', 'compose.redis'])).logs).toEqual({ 'compose.redis': ['serving the stack'] });
    expect((await json(['logs', 'fix', 'redis'])).logs.redis.join()).toContain('Ready to accept');
    expect((await json(['down', 'fix'])).tasks[0].services).toEqual(['compose.redis', 'redis']);
  });

  test("an image's Redis gets a password, whatever its command, and keeps its data", async () => {
    const scripted = {
      ...recipes.redis(),
      changes: ['WORKDIR /data', 'CMD ["sh", "-c", "exec redis-server --protected-mode no"]'],
    };
    for (const image of ['isolate-test/redis', await makeImage(engine, 'scripted-redis', scripted)]) {
      const { box, json, sh } = await projectOn(engine, { 'isolation.yaml': { redis: { image, password: false } } });
      const { path, env: before } = await json(['up', 'fix']);
      await sh('fix', 'redis-cli -u $REDIS_URL set colour red');
      await box.commit(path, { 'isolation.yaml': { redis: { image } } });
      const { password } = new URL((await json(['up', 'fix'])).env.REDIS_URL);

      expect(await sh('fix', 'redis-cli -u $REDIS_URL get colour')).toBe('red');
      expect(await sh('fix', `env -u REDISCLI_AUTH redis-cli -u ${before.REDIS_URL} flushall`)).toContain('NOAUTH');
      const ids = (await engine.docker(['ps', '--quiet', '--filter', 'label=dev.isolate.part=redis'])).split('\n');
      expect(await engine.docker(['inspect', ...ids])).not.toContain(password);
      await json(['down', 'fix', '--force']);
    }
  });

  test('images are pulled with progress, and a missing one is named', async () => {
    const registry = await localRegistry(engine);
    const image = await registry.push('isolate-test/redis', 'cache:1');
    onTestFinished(async () => void (await engine.docker(['rmi', image])));
    const absent = `${registry.address}/absent:1`;
    const { box, repo, json, sh } = await projectOn(engine, { 'isolation.yaml': { redis: { image } } });
    const before = await engine.inventory();

    const { stderr, exitCode } = await box.isolate(repo, ['up', 'fix']);
    expect([exitCode, stderr]).toEqual([0, expect.stringContaining(`pull ${image}`)]);
    await sh('fix', 'redis-cli -u $REDIS_URL set colour red');
    await json(['stop', 'fix']);
    expect(await sh('fix', 'redis-cli -u $REDIS_URL get colour')).toBe('red');

    const { path } = await json(['status', 'fix']);
    for (const files of [stackOf({ web: { image: absent } }), { 'isolation.yaml': { container: { image: absent } } }]) {
      await box.commit(path, files);
      const { error } = await json(['up', 'fix'], { status: 1 });
      expect(error).toMatchObject({ code: 'container_failed', message: expect.stringContaining(absent) });
      expect(error.hint).toContain("Check the image's name");
    }
    await json(['down', 'fix']);
    expect({ ...(await engine.inventory()), images: [] }).toEqual({ ...before, images: [] });
  });

  test('mistakes in the profile or the file are named', async () => {
    const { box, repo, json } = await projectOn(engine, stackOf({ web: webService() }));
    const refusal = async (name, compose) => {
      write(repo, { 'isolation.yaml': { compose } });
      return Object.values((await json(['up', name], { status: 2 })).error).join(' ');
    };
    await box.commit(repo, { 'bad.yaml': { services: { web: { imaeg: 'x' } } } });
    await box.git(repo, 'push', '--quiet', 'origin', 'main');
    expect(await refusal('a', { services: ['wbe'] })).toMatch(/no such service: wbe.*Use some of: web/);
    expect(await refusal('b', { files: ['other.yml'], services: ['web'] })).toMatch(/has no other\.yml/);
    expect(await refusal('c', { files: ['isolate:mial'], services: ['web'] })).toMatch(
      /isolate:mail, isolate:postgres/,
    );
    expect(await refusal('d', { files: ['bad.yaml'], services: ['web'] })).toMatch(/invalid_file.*bad\.yaml.*imaeg/);
  });

  test('the current context chooses the engine, and the task stays on it', async () => {
    const { box, repo, json, output } = await projectOn(engine, stackOf({ web: webService() }));
    const nowhere = `unix://${box.root}/nowhere.sock`;
    const config = { DOCKER_CONFIG: join(box.root, 'client'), DOCKER_HOST: '' };
    fs.cpSync(engine.env.DOCKER_CONFIG, config.DOCKER_CONFIG, { recursive: true });
    const context = (...args) => box.run(repo, 'docker', ['context', ...args], { env: config, reject: true });
    await context('create', 'mine', '--docker', `host=${engine.host}`);
    await context('create', 'gone', '--docker', `host=${nowhere}`);

    await context('use', 'mine');
    expect((await json(['up', 'fix'], { env: config })).services.web.state).toBe('running');
    await context('use', 'gone');
    const { error } = await json(['up', 'other'], { env: config, status: 1 });
    expect(error).toMatchObject({ code: 'docker_unavailable', message: expect.stringContaining(nowhere) });
    await json(['down', '--all'], { env: config });
    expect(await output('docker', 'ps', '--all', '--format', '{{.Names}}')).not.toContain('shop-fix');
  });

  test("down saves and removes what a service wrote as root in the task's folder", { skip: !ownsEngine }, async () => {
    const script =
      'mkdir -p /app/out/private; echo made > /app/out/private/log; chmod 700 /app/out/private; touch /far/made';
    const job = { image: 'isolate-test/busybox', command: ['sh', '-c', script], volumes: ['.:/app', './link:/far'] };
    const web = webService({ depends_on: { job: { condition: 'service_completed_successfully' } } });
    const { box, repo } = await projectOn(engine, { ...stackOf({ job, web }), '.gitignore': 'out\n' });
    write(box.root, { 'elsewhere/file': '' });
    fs.symlinkSync(join(box.root, 'elsewhere'), join(repo, 'link'));
    await box.commit(repo);
    await box.git(repo, 'push', '--quiet', 'origin', 'main');
    const { isolate } = await asOrdinaryUser(engine, box, repo);
    const before = await engine.inventory();

    const { path } = JSON.parse(await isolate('up', 'fix', '--json'));
    expect(fs.statSync(join(path, 'out/private')).uid).toBe(0);
    await isolate('down', 'fix', '--force');
    expect([exists(path, '..'), await engine.inventory()]).toEqual([false, before]);
    const { saved } = JSON.parse(await isolate('recover', '--json'));
    expect(JSON.stringify(saved)).toContain('out/private/log');
    expect(fs.statSync(join(box.root, 'elsewhere/made')).uid, 'what a link leads to keeps its owner').toBe(0);
  });

  test('when the address pools are full, the error says what to change', { skip: !ownsEngine }, async () => {
    const { repo, json } = await projectOn(engine, stackOf({ web: webService() }));
    const fillers = [];
    const fill = () => engine.docker(['network', 'create', `filler-${fillers.length}`]).catch(() => undefined);
    for (let id = await fill(); id; id = await fill()) fillers.push(id);

    const errors = [(await json(['up', 'stack'], { status: 1 })).error];
    write(repo, { 'isolation.yaml': { container: { image: 'isolate-test/busybox' } } });
    errors.push((await json(['up', 'box'], { status: 1 })).error);
    await engine.docker(['network', 'rm', ...fillers]);
    for (const { hint } of errors) expect(hint).toContain('default-address-pools');
    expect((await json(['up', 'stack'])).state).toBe('ready');
  });

  test('an engine that goes away fails up, and down does the rest and finishes later', {
    skip: !ownsEngine,
  }, async () => {
    const slow = watchedService({
      healthcheck: { test: 'false', interval: '1s', start_period: '5m' },
      volumes: ['/data'],
    });
    const { box, repo, json, sh } = await projectOn(engine, stackOf({ web: webService() }, { redis: true }));
    const before = await engine.inventory();
    const ready = await json(['up', 'ready']);
    await box.commit(repo, stackOf({ slow }));

    const events = watch(box, 'event=start');
    const interrupted = json(['up', 'fix', '--base', 'head'], { status: 1 });
    await once(events.stdout, 'data');
    await engine.stop();
    expect((await interrupted).error.code).toBe('docker_unavailable');

    expect((await json(['doctor'], { status: 1 })).findings[0].message).toContain('does not answer');
    expect(await sh('ready', 'redis-cli -u $REDIS_URL ping')).toBe('PONG');
    expect((await json(['status', 'ready'])).services).toMatchObject({ web: { state: 'unknown' } });
    const { error } = await json(['down', '--all'], { status: 1 });
    expect(error.message).toMatch(/containers, networks and volumes of ready .* remain there/);
    expect(exists(ready.path)).toBe(false);
    expect(box.processes().map((pid) => read('/proc', String(pid), 'comm'))).toEqual([]);
    expect((await json(['list'])).tasks.map(({ state }) => state)).toEqual(['removing', 'removing']);

    await engine.start();
    await json(['down', '--all']);
    expect((await json(['list'])).tasks).toEqual([]);
    expect(await engine.inventory()).toEqual(before);
  });
});
