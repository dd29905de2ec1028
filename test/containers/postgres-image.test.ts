import fs from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { findProgram } from '../../scripts/programs.js';
import { describeWithEngine, ownsEngine, projectOn } from '../support/engine-suite.js';
import { mayUnshare } from '../support/namespaces.js';
import { command, write } from '../support/sandbox.js';

const image = 'isolate-test/postgres';
const migrate = { run: `psql -c 'create table notes (text text)'`, inputs: ['README.md'] };

describeWithEngine('the built-in server in a container', { images: ['postgres', 'busybox'] }, (engine) => {
  test('tasks share a server from the image, which keeps their data, copies databases and goes when empty', async () => {
    const profile = { postgres: { image }, databases: { main: { migrate } } };
    const { repo, json, sh } = await projectOn(engine, { 'isolation.yaml': profile });
    const before = await engine.inventory();
    const [one] = await Promise.all([json(['up', 'one']), json(['up', 'two'])]);
    const servers = await engine.docker(['ps', '--filter', 'label=dev.isolate.cluster', '--format', '{{.Ports}}']);
    expect(servers).toBe(`127.0.0.1:${new URL(one.databases.main.url).port}->5432/tcp`);
    await sh('one', `psql -c "insert into notes values ('mine')"`);
    await expect(sh('one', 'PGPASSWORD=wrong psql -c select')).rejects.toThrow('password authentication failed');

    expect((await json(['shutdown'])).servers).toBe(1);
    const notes = (task) => sh(task, `psql -Atc 'select * from notes'`);
    expect(await Promise.all([notes('one'), notes('two')])).toEqual(['mine', '']);

    write(repo, { 'isolation.yaml': { ...profile, databases: { main: { from: one.databases.main.url } } } });
    await json(['up', 'copy']);
    expect(await notes('copy')).toBe('mine');

    await json(['down', '--all']);
    await json(['shutdown']);
    expect(await engine.inventory()).toEqual(before);
  });

  test('an image without Postgres is refused before anything is made', async () => {
    const profile = { postgres: { image: 'isolate-test/busybox' }, databases: { main: {} } };
    const { json } = await projectOn(engine, { 'isolation.yaml': profile });
    expect((await json(['up', 'fix'], { status: 1 })).error.hint).toContain('postgres.image');
    expect((await json(['list'])).tasks).toEqual([]);
  });

  test('a machine with no Postgres uses the official image if an engine answers', { skip: !ownsEngine }, async () => {
    const profile = { postgres: { server: 'task' }, databases: { main: {} } };
    const { box, repo, json, sh } = await projectOn(engine, { 'isolation.yaml': profile });
    await engine.docker(['tag', image, 'postgres:17']);
    const before = await engine.inventory();
    const bin = join(box.root, 'bin');
    fs.mkdirSync(bin);
    for (const name of ['git', 'docker', 'id']) fs.symlinkSync(findProgram(name), join(bin, name));
    // In a mount namespace of the command's own, empty folders hide the machine's servers.
    const hidden = [join(dirname(fs.realpathSync(findProgram('initdb'))), '../..'), '/var/lib/isolate/conda-forge'];
    const hide = hidden.filter(fs.existsSync).map((folder) => `mount -t tmpfs none ${folder};`);
    const script = `${hide.join(' ')} PATH=${bin} exec ${process.execPath} ${command} --json up fix`;
    const up = async (env) =>
      JSON.parse((await box.run(repo, 'unshare', [...mayUnshare, '--mount', 'sh', '-ec', script], { env })).stdout);

    expect((await up({ DOCKER_HOST: `unix://${box.root}/nowhere.sock` })).error.hint).toContain('install postgresql');
    expect((await up({})).state).toBe('ready');
    expect(await sh('fix', `psql -Atc 'show data_directory'`)).toBe('/var/lib/postgresql/isolate');
    await json(['down', 'fix']);
    expect(await engine.inventory()).toEqual(before);
  });
});
