import { readFileSync } from 'node:fs';
import { join } from 'node:path';

/** With Postgres's own catalogs, these come to about 10 MB and 168 MB. */
export const databaseSizes = {
  small: { tables: 20, rows: 250 },
  large: { tables: 150, rows: 4650 },
};

/** One migration file a table, which creates, fills and indexes it. */
export function migrations(size, pathOf = (number) => `db/migrations/${number}.sql`) {
  const { tables, rows } = databaseSizes[size];
  return Object.fromEntries(
    Array.from({ length: tables }, (_, index) => [
      pathOf(String(index).padStart(4, '0')),
      `create table table_${index} (id integer primary key, name text not null, body text, created_at timestamptz default now());
insert into table_${index} select n, md5(n::text), repeat(md5(n::text), 2) from generate_series(1, ${rows}) n;
create index on table_${index} (name);
`,
    ]),
  );
}

export const sqlRunner = { 'db/migrate.js': readFileSync(join(import.meta.dirname, '../example/migrate.js'), 'utf8') };
