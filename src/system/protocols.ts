// What is commonly known of other people's servers. The preloaded script shares this file, so it imports nothing.

export interface Protocol {
  /** What messages call such a server. */
  kind: string;
  /** Give it away in the name of a variable, a service or an image. */
  words: RegExp;
  /** Where developers usually run it. The first is its default. */
  ports: number[];
  /** Matches the schemes of the URLs that mean that port when they name none. */
  scheme?: RegExp;
  /** The schemes of the URLs that lead to data, and so are replaced in a task, as alternatives of a pattern. */
  dataSchemes?: string;
  /** Its word in the variables of a connection in parts, such as `PGHOST`, in the same form. */
  variableWords?: string;
  /** The names of its server's processes. */
  programs?: RegExp;
  /** How clients find and enter it. A profile can ask for one under `key` only if the schema offers that. */
  service?: { key: string; user: string; urlVariable: string; passwordVariable: string; clientVariable: string };
}

export const protocols: Protocol[] = [
  {
    kind: 'Postgres',
    words: /postg|(?<![a-z])pg|cockroach|timescale|supabase/i,
    ports: [5432, 5433, 6432, 26_257, 54_322],
    scheme: /^(postgres|postgis|pg)/,
    dataSchemes: 'postgres(?:ql)?|postgis|pg(?:sql)?|cockroachdb',
    variableWords: 'PG|PGSQL|POSTGRES(?:QL|DB)?|POSTGIS',
    programs: /^(postgres|postmaster|pgbouncer)/,
  },
  {
    kind: 'MySQL',
    words: /mysql|mariadb|trilogy/i,
    ports: [3306],
    scheme: /^(mysql|mariadb|trilogy)/,
    dataSchemes: 'mysql2?|mariadb',
    variableWords: 'MYSQL|MARIADB',
    programs: /^(mysqld|mariadbd)/,
  },
  {
    kind: 'Redis',
    words: /redis|valkey/i,
    ports: [6379],
    scheme: /^(redis|valkey)/,
    dataSchemes: 'rediss?|valkeys?',
    variableWords: 'REDIS|VALKEY',
    programs: /^(redis|valkey)-server/,
    // Before 7.2, redis-cli takes an empty user name for a name.
    service: {
      key: 'redis',
      user: 'default',
      urlVariable: 'REDIS_URL',
      passwordVariable: 'REDIS_PASSWORD',
      clientVariable: 'REDISCLI_AUTH',
    },
  },
  {
    kind: 'MongoDB',
    words: /mongo/i,
    ports: [27_017],
    scheme: /^mongodb/,
    dataSchemes: 'mongodb',
    variableWords: 'MONGO(?:DB)?',
    programs: /^mongod/,
  },
  {
    kind: 'SQL Server',
    words: /mssql|sqlserver/i,
    ports: [1433],
    scheme: /^(sqlserver|mssql)/,
    dataSchemes: 'sqlserver|mssql',
    variableWords: 'MSSQL|SQLSERVER',
  },
  { kind: 'Memcached', words: /memcache/i, ports: [11_211], scheme: /^memcache/ },
  { kind: 'search index', words: /elastic|opensearch|meili|typesense/i, ports: [9200] },
  { kind: 'message queue', words: /amqp|rabbit/i, ports: [5672], scheme: /^amqp/ },
  {
    kind: 'database',
    words: /database|(?<![a-z])db(?![a-z])|clickhouse|neo4j|cassandra|couch/i,
    ports: [8123, 7687, 9042, 5984],
    dataSchemes: 'oracle|libsql|prisma|clickhouse|neo4j|bolt',
    variableWords: 'CLICKHOUSE',
  },
];

export const usualPortOf = (scheme: string): number | undefined =>
  protocols.find((known) => known.scheme?.test(scheme.toLowerCase()))?.ports[0];

export const serviceNamed = (key: string): Protocol['service'] =>
  protocols.find(({ service }) => service?.key === key)?.service;
