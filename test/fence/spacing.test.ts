import { expect, test } from 'vitest';
import { profileSchema } from '../../src/profile/schema.js';
import { checkFor } from '../../src/resources/fence/frameworks.js';
import { activeLines, mentionsIn } from '../../src/resources/fence/scan/mentions.js';
import { sandbox, write } from '../support/sandbox.js';

/** The variables that a settings file needs. */
function needed(path, text, checkout = '/nowhere') {
  const task = { profile: profileSchema.parse({}), worktree: { path: checkout } };
  const [mention] = mentionsIn(path, text);
  return Object.keys(checkFor(path)({ task, mention, lines: activeLines(path, text), given: {} })?.env ?? {});
}

test.each([1, 2, 4])('each database of a database.yml is found at an indent of %i', (indent) => {
  const text = 'development:\n\tprimary:\n\t\tport: 5432\n\n\tqueue: # jobs\n\t\tdatabase: jobs\n';
  const spaced = text.replaceAll('\t', ' '.repeat(indent));
  expect(needed('config/database.yml', spaced)).toEqual(['DATABASE_URL', 'QUEUE_DATABASE_URL']);
});

test.each([0, 2])('a connection string is known by its own name in JSON with an indent of %i', (indent) => {
  const settings = { Level: 'Warning', ConnectionStrings: { Shop: 'Host=localhost;Port=5432' } };
  expect(needed('appsettings.json', JSON.stringify(settings, null, indent))).toEqual(['ConnectionStrings__Shop']);
});

test.each(['script_location=db', 'script_location: db', '  Script_Location = db '])(
  'alembic.ini may say %j',
  (line) => {
    const { root } = sandbox();
    const text = `[alembic]\n${line}\nsqlalchemy.url = postgresql://localhost:5432/shop\n`;
    expect(needed('alembic.ini', text, root)).toEqual(['DATABASE_URL']);
    write(root, { 'db/env.py': "config.set_main_option('sqlalchemy.url', url)\n" });
    expect(needed('alembic.ini', text, root)).toEqual([]);
  },
);
