/** With Postgres's own catalogs, these come to about 10 MB and 168 MB. */
export const databaseSizes = {
  small: { tables: 20, rows: 250 },
  large: { tables: 150, rows: 4650 },
};

/** One migration file a table, which creates, fills and indexes it. */
export function migrations(size) {
  const { tables, rows } = databaseSizes[size];
  return Object.fromEntries(
    Array.from({ length: tables }, (_, index) => [
      `db/migrations/${String(index).padStart(4, '0')}.sql`,
      `create table table_${index} (id integer primary key, name text not null, body text, created_at timestamptz default now());
insert into table_${index} select n, md5(n::text), repeat(md5(n::text), 2) from generate_series(1, ${rows}) n;
create index on table_${index} (name);
`,
    ]),
  );
}
