import { createRequire } from 'node:module';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { findOnPath } from '../../src/system/files.js';
import { sandbox, write } from '../support/sandbox.js';
import { toolFolder } from '../support/tools.js';

const server = `const sessions = new Map();
require('node:http').createServer((request, response) => {
  const user = new URL(request.url, 'http://shop').searchParams.get('user');
  if (user) {
    const id = crypto.randomUUID();
    sessions.set('session=' + id, user);
    return response.writeHead(303, { 'set-cookie': 'session=' + id + '; HttpOnly; SameSite=Lax', location: '/' }).end();
  }
  response.setHeader('content-type', 'text/html');
  response.end('<h1>' + (sessions.get(request.headers.cookie) ?? 'nobody') + '</h1><form><input name="user"></form>');
}).listen(process.env.PORT, '127.0.0.1');
`;

async function openBrowser() {
  const executablePath = ['chromium', 'chromium-browser', 'google-chrome']
    .map((name) => findOnPath(name))
    .find(Boolean);
  if (!executablePath) throw new Error('This test needs Chromium or Chrome on PATH.');
  const { chromium } = createRequire(join(await toolFolder({ 'playwright-core': '1.66.1' }), 'index.js'))(
    'playwright-core',
  );
  const browser = await chromium.launch({ executablePath, args: ['--disable-quic', '--no-proxy-server'] });
  onTestFinished(() => browser.close());
  return browser;
}

/** Logs in to each task in a tab of one browser profile, then gives the user whom each tab shows after a reload. */
async function usersAfterLogins(browser, logins) {
  const context = await browser.newContext();
  const pages = [];
  for (const [user, task] of Object.entries(logins)) {
    const page = await context.newPage();
    await page.goto(task.processes.web.url);
    await page.fill('input', user);
    await page.press('input', 'Enter');
    await page.getByRole('heading', { name: user }).waitFor();
    pages.push(page);
  }
  return Promise.all(pages.map((page) => page.reload().then(() => page.textContent('h1'))));
}

test('two tasks stay logged in as different users in one browser, which a shared host name would not allow', async () => {
  const browser = await openBrowser();
  const box = sandbox();
  const repo = await box.repo({ 'package.json': { scripts: { dev: 'node server.js' } }, 'server.js': server });
  const start = (name) => box.json(repo, ['up', name, '--start']);

  const { profile } = await box.json(repo, ['init']);
  expect(await usersAfterLogins(browser, { ada: await start('one'), bob: await start('two') })).toEqual(['ada', 'bob']);

  write(repo, { 'isolation.yaml': `host: localhost\n${profile}` });
  expect(await usersAfterLogins(browser, { ada: await start('three'), bob: await start('four') })).toEqual([
    'nobody',
    'bob',
  ]);
});
