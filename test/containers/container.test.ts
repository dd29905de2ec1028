import fs from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { makeImage } from '../support/engine-images.js';
import { asOrdinaryUser, describeWithEngine, ownsEngine, projectOn } from '../support/engine-suite.js';
import { command, exists, project, read, write } from '../support/sandbox.js';
import { lineOf } from '../support/servers.js';
import { pathWith, toolBin } from '../support/tools.js';

const profile = {
  ports: ['web', 'api'],
  container: { image: 'isolate-test/git', ports: { web: 3000 } },
  dependencies: { install: 'echo stored > "$pnpm_config_store_dir/package"', store: '../store' },
  env: { SECRET: 'hunter2 & co', API_URL: '${urls.api}' },
  setup: ['mkdir -p node_modules; ls /.dockerenv > node_modules/where'],
  processes: {
    web: { run: "trap '' TERM; httpd -f -p $PORT; true", port: 'web', ready: '/README.md' },
    api: { run: 'httpd -f -p ${ports.api}', port: 'api' },
  },
};

describeWithEngine("a task's container", { images: ['git'] }, (engine) => {
  const cleanUps = [];
  let shop: Awaited<ReturnType<typeof projectOn>>;
  let task: Awaited<ReturnType<typeof shop.json>>;
  const exec = (script, options = undefined) =>
    shop.box.isolate(shop.repo, ['exec', 'fix', '--', 'sh', '-c', script], options);

  beforeAll(async () => {
    const whenDone = (cleanUp) => cleanUps.push(cleanUp);
    shop = await projectOn(engine, { 'isolation.yaml': profile }, { OF_THE_MACHINE: 'yes' }, whenDone);
    task = await shop.json(['up', 'fix']);
  });
  afterAll(() => cleanUps[0]?.());

  test('the install and the steps run inside, with the store mounted', () => {
    expect(read(task.path, 'node_modules/where')).toBe('/.dockerenv\n');
    expect(read(shop.box.root, 'store/package')).toBe('stored\n');
  });

  test('the fence, whose script is on the machine, stays out of it', async () => {
    expect((await exec('echo "$NODE_OPTIONS$PGOPTIONS"')).stdout).toBe('');
  });

  test('testcontainers works under the fence, in a command on the machine', async () => {
    const script = `const { GenericContainer } = require(${JSON.stringify(join(project, 'node_modules/testcontainers'))});
      new GenericContainer('isolate-test/git').withCommand(['sh', '-c', 'echo served > /tmp/index.html; httpd -f -p 5432 -h /tmp'])
        .withExposedPorts(5432).start().then(async (started) => {
          const response = await fetch('http://127.0.0.1:' + started.getMappedPort(5432));
          console.log(process.env.NODE_OPTIONS.includes('preload'), await response.text());
          await started.stop();
        });`;
    const env = { TESTCONTAINERS_RYUK_DISABLED: 'true' };
    const { all } = await shop.box.isolate(shop.repo, ['exec', 'fix', '--host', '--', 'node', '-e', script], {
      env,
      all: true,
    });
    expect(all).toBe('true served\n');
  });

  test("exec passes on input, both outputs and the status, and only the task's variables", async () => {
    const input = Buffer.from(Array.from({ length: 300_000 }, (_, index) => index % 251));
    const script = 'cat; echo "$SECRET|$PORT|$OF_THE_MACHINE|$(pwd)" >&2; exit 42';
    const { stdout, stderr, exitCode } = await exec(script, { input, encoding: 'buffer', stripFinalNewline: false });
    expect(Buffer.compare(stdout, input)).toBe(0);
    expect([Buffer.from(stderr).toString(), exitCode]).toEqual([`hunter2 & co|3000||${task.path}\n`, 42]);

    expect((await exec('exit 3', { input })).exitCode).toBe(3);
    const missing = await shop.box.isolate(shop.repo, ['exec', 'fix', '--', 'nonesuch']);
    expect([missing.exitCode, missing.stderr]).toEqual([127, expect.stringContaining('nonesuch')]);
  });

  test.each(['TERM', 'INT', 'HUP'])('exec passes on SIG%s', async (signal) => {
    const running = exec(`trap 'echo caught; exit 9' ${signal}; echo waiting; while :; do sleep 0.1; done`);
    await lineOf(running, /waiting/);
    const commandLines = shop.box.processes().map((pid) => read('/proc', String(pid), 'cmdline'));
    expect(commandLines.join()).not.toContain('hunter2');
    running.kill(`SIG${signal}`);
    expect(await running).toMatchObject({ stdout: 'waiting\ncaught', exitCode: 9 });
  });

  test('on a terminal the command has one too, of the same size, and gets Ctrl-C', async () => {
    const inner = `trap "exit 5" INT; until stty size | grep "31 101"; do sleep 0.1; done; while :; do sleep 0.1; done`;
    const line = `stty rows 31 cols 101; exec "${process.execPath}" "${command}" exec fix -- sh -c '${inner}'`;
    const terminal = shop.box.run(shop.repo, 'script', ['--quiet', '--return', '--command', line, '/dev/null']);
    await lineOf(terminal, /31 101/);
    terminal.stdin.write('\x03');
    expect((await terminal).exitCode).toBe(5);
  });

  test("git works inside, and cannot prune the machine's other worktrees", async () => {
    const other = join(shop.box.root, 'other');
    await shop.box.git(shop.repo, 'worktree', 'add', '--quiet', other);
    expect(await shop.sh('fix', 'echo new > new.txt; git status --porcelain')).toBe('?? new.txt');
    await shop.sh('fix', 'git add new.txt; git commit --quiet --message Inside');
    expect(await shop.box.git(shop.repo, 'log', '-1', '--format=%s by %an', 'fix')).toBe('Inside by Test');

    expect((await exec('git worktree prune --verbose --expire now')).stderr).toContain('Read-only file system');
    expect(await shop.box.git(other, 'status', '--short', '--branch')).toBe('## other');
  });

  test('dev servers run inside, are reached on their ports from both sides, and stop for good', async () => {
    const { processes } = await shop.json(['start', 'fix']);
    expect([processes.web.state, processes.api.state]).toEqual(['running', 'running']);
    expect(await shop.get(task.ports.web, '/README.md')).toBe('# Shop');
    expect(await shop.sh('fix', `wget -qO- $API_URL/README.md ${task.urls.web}/README.md`)).toBe('# Shop\n# Shop');

    await shop.json(['stop', 'fix', 'web']);
    expect((await shop.sh('fix', 'ps -o args')).match(/httpd -f -p \d+/g)).toEqual([`httpd -f -p ${task.ports.api}`]);
  });

  test('a server that the machine cannot reach, or whose port is taken, is told why', async () => {
    const startWith = async (run) => {
      write(task.path, { 'isolation.yaml': { ...profile, processes: { web: { run, port: 'web', timeout: 3 } } } });
      return (await shop.json(['start', 'fix', 'web'], { status: 1 })).error;
    };
    expect((await startWith('httpd -f -p 127.0.0.1:$PORT')).hint).toContain('0.0.0.0');
    expect((await startWith('httpd -f -p 1337')).message).toContain('on 1337 in the container, expected 3000');
    await shop.sh('fix', 'httpd -p 3000');
    expect((await startWith('httpd -f -p $PORT')).code).toBe('port_in_use');
  });

  test('down stops a program that is at work inside before its last look at the files', async () => {
    const { repo, json, sh } = await projectOn(engine, { 'isolation.yaml': { container: profile.container } });
    const { path } = await json(['up', 'busy']);
    const count = 'n=0; while :; do n=$((n + 1)); echo $n >> count; echo $n >> $0/count; sleep 0.002; done';
    await sh('busy', `setsid sh -c '${count}' ${repo}/.git > /dev/null 2>&1 & until [ -s count ]; do :; done`);
    await json(['down', 'busy', '--force']);
    await json(['recover', 'busy']);
    const lastIn = (...file) =>
      Number(
        read(...file, 'count')
          .trim()
          .split('\n')
          .at(-1),
      );
    expect(lastIn(path)).toBeGreaterThanOrEqual(lastIn(repo, '.git'));
  });

  test('a container that was removed by hand comes back for the next command', async () => {
    const id = await shop.sh('fix', 'hostname');
    await engine.docker(['rm', '--force', id]);
    expect(await shop.sh('fix', 'hostname')).not.toBe(id);
  });

  test("pnpm installs inside, into the machine's own store", async () => {
    const pnpm = fs.realpathSync(join(await toolBin('pnpm12'), 'pnpm'));
    const image = await makeImage(engine, 'pnpm', { programs: { pnpm } });
    const { box, repo, json, sh, output } = await projectOn(engine, {
      'isolation.yaml': { container: { image } },
      'pnpm-workspace.yaml': {},
      'package.json': { dependencies: { part: 'file:part.tgz' } },
      'package/package.json': { name: 'part', version: '1.0.0' },
    });
    await output('tar', '-czf', 'part.tgz', 'package');
    await box.commit(repo);
    const env = { PATH: await pathWith('pnpm12'), PNPM_HOME: join(box.root, 'pnpm') };
    const { path } = await json(['up', 'fix', '--base', 'head'], { env });

    expect(JSON.parse(read(path, 'node_modules/part/package.json')).name).toBe('part');
    const store = (await box.run(path, 'pnpm', ['store', 'path'], { env })).stdout;
    expect(await sh('fix', 'pnpm store path')).toBe(store);
    expect(fs.readdirSync(join(store, 'files'), { recursive: true }).join()).toMatch(/\w{40}/);
  });

  test('a Dockerfile is built, built again when it changes, and its images go with the task', async () => {
    const recipe = (word) => ({ 'dev/Dockerfile': `FROM isolate-test/git\nRUN echo ${word} > /word\n` });
    const settings = { container: { build: 'dev/Dockerfile' }, teardown: ['cat /word > last-words'] };
    const { box, json, sh } = await projectOn(engine, { ...recipe('one'), 'isolation.yaml': settings });
    const before = await engine.inventory();
    const { path } = await json(['up', 'built']);
    const first = await sh('built', 'cat /word /etc/hostname');
    await json(['up', 'built']);
    expect([first, await sh('built', 'cat /word /etc/hostname')]).toEqual([expect.stringMatching(/^one\n/), first]);

    await box.commit(path, { 'dev/Dockerfile': 'FROM isolate-test/git\nRUN echo out of luck; false\n' });
    expect((await json(['up', 'built'], { status: 1 })).error.message).toMatch(/could not be built.*out of luck/s);
    await box.commit(path, recipe('two'));
    await json(['up', 'built']);
    expect(await sh('built', 'cat /word')).toBe('two');

    expect((await json(['down', 'built'])).tasks[0].saved.work.join()).toContain('last-words');
    expect(await engine.inventory()).toEqual(before);
  });

  test('for a user other than root, the files that are made inside are theirs', { skip: !ownsEngine }, async () => {
    const { box, repo } = await projectOn(engine, { 'isolation.yaml': { container: { image: 'isolate-test/git' } } });
    const { uid, gid, isolate } = await asOrdinaryUser(engine, box, repo);

    const { path } = JSON.parse(await isolate('up', 'fix', '--json'));
    expect(await isolate('exec', 'fix', '--', 'sh', '-c', 'mkdir made; touch ~/mine; whoami')).toBe('isolate');
    expect(fs.statSync(join(path, 'made'))).toMatchObject({ uid, gid });
    await isolate('down', 'fix');
    expect(exists(path)).toBe(false);
  });
});
