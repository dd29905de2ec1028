// Applies, in one transaction, the files in migrations/ that the database has not seen.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import pg from 'pg';

const folder = join(import.meta.dirname, 'migrations');
const database = new pg.Client(process.env.DATABASE_URL);
await database.connect();

await database.query('begin');
await database.query('create table if not exists migrations (file text primary key)');
for (const file of readdirSync(folder).sort()) {
  const { rowCount } = await database.query('insert into migrations values ($1) on conflict do nothing', [file]);
  if (rowCount === 0) continue;
  await database.query(readFileSync(join(folder, file), 'utf8'));
  console.log(`Applied ${file}`);
}
await database.query('commit');
await database.end();
