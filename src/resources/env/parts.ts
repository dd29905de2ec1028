// Reads the name of a variable as one part of a connection, such as the port in HD_DATABASE_PORT.
import { memoized } from '../../system/memoized.js';
import { type Protocol, protocols } from '../../system/protocols.js';

/** All but `socket` are also the last word of a reference, as in `${databases.main.port}`. */
export type Field = 'host' | 'port' | 'name' | 'user' | 'password' | 'socket';

/** `sql` is a database whose name does not say which kind it is, as in `DB_HOST`. */
export type Engine = 'postgres' | 'redis' | 'sql' | 'other';

interface Part {
  /** What the parts of one connection have in common: the name with `*` for the field, such as `HD_DATABASE_*`. */
  connection: string;
  field: Field;
  /** Undefined when the name says nothing of a database, as in `SMTP_HOST`. */
  engine: Engine | undefined;
  /** The other words of the name, in upper case: `HD`, or `TEST` in `DB_TEST_HOST`. */
  qualifiers: string[];
  /** Whether the field follows the word for the database. `DB_POOL_NAME` is a part only beside a `DB_POOL_HOST`. */
  isCertain: boolean;
}

const fieldWords: [Field, string][] = [
  ['host', 'HOST(?:_?NAME|ADDR)?|SERVER|ADDR(?:ESS)?'],
  ['port', 'PORT'],
  ['user', 'USER(?:_?NAME)?'],
  ['password', 'PASS(?:WORD|WD)?|PWD'],
  ['socket', '(?:UNIX_)?SOCKET(?:_?PATH)?'],
  ['name', '(?:DB_?|DATABASE_)?NAME|DATABASE|DB'],
];

const ownEngines: Record<string, Engine> = { Postgres: 'postgres', Redis: 'redis' };

/** The protocols that the name of a variable may mean by an engine. */
export const protocolsOf = (engine: Engine): Protocol[] =>
  protocols.filter(({ kind, variableWords }) => variableWords && (ownEngines[kind] ?? 'other') === engine);

const wordsOf = (engine: Engine): string[] => protocolsOf(engine).flatMap(({ variableWords }) => variableWords ?? []);

const engineWords: [Engine, string][] = [
  ...(['postgres', 'redis', 'other'] as const).map((engine): [Engine, string] => [engine, wordsOf(engine).join('|')]),
  ['sql', 'DB|DATABASE|SQL|RDS|TYPEORM|DATASOURCE'],
];

const anyEngine = engineWords.map(([, words]) => words).join('|');
const anyField = fieldWords.map(([, words]) => `(${words})`).join('|');
const ending = '_(?:TEST(?:ING)?|DEV(?:ELOPMENT)?|LOCAL|READ|WRITE|REPLICA|\\d+)';

/** The first that fits wins, so that `APP_DB_NAME` is the name in `APP_DB_*`, and `RDS_DB_NAME` that in `RDS_*`. */
const spellings = [`(?:\\w*?_)??(?:${anyEngine})_{0,2}`, '\\w+?_'].map(
  (prefix) => new RegExp(`^(${prefix})(?:${anyField})(${ending})?$`),
);

/** Spares most of a shell's variables the slower patterns. */
const mayHoldField = new RegExp(`(?:_|${anyEngine})(?:${anyField})(?:${ending})?$`);

const engineMatchers = engineWords.map(([engine, words]) => ({ engine, pattern: new RegExp(`^(${words})$`) }));

/** Patterns that ignore case take milliseconds to compile. This leaves each character in its place. */
const upperCase = (text: string): string => text.replace(/[a-z]+/g, (letters) => letters.toUpperCase());

/** The engine that a word names, in a variable's name or in a value such as that of `DB_DIALECT`. */
export const engineOf = (word: string): Engine | undefined =>
  engineMatchers.find(({ pattern }) => pattern.test(upperCase(word)))?.engine;

/** Splits any name that ends in a field, whether or not it speaks of a database. */
export const splitName = memoized((key): Part | undefined => {
  if (!mayHoldField.test(upperCase(key))) return undefined;
  for (const [index, spelling] of spellings.entries()) {
    const [, prefix, ...rest] = spelling.exec(upperCase(key)) ?? [];
    const field = fieldWords.find((_, group) => rest[group] !== undefined)?.[0];
    if (prefix === undefined || !field) continue;
    const connection = `${key.slice(0, prefix.length)}*${key.slice(key.length - (rest.at(-1) ?? '').length)}`;
    const words = connection.toUpperCase().match(/[A-Z\d]+/g) ?? [];
    const named = words.map(engineOf);
    const engine = engineWords.find(([candidate]) => named.includes(candidate))?.[0];
    return { connection, field, engine, qualifiers: words.filter((word) => !engineOf(word)), isCertain: index === 0 };
  }
  return undefined;
});

/** The part of a connection to a database or to Redis that a variable holds, as far as its name alone tells. */
export function partOf(key: string): (Part & { engine: Engine }) | undefined {
  const part = splitName(key);
  return part?.engine && (part.isCertain || part.field === 'host') ? { ...part, engine: part.engine } : undefined;
}
