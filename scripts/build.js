// Bundles the command and the library into dist/, as chunks that load when they are first needed.
import { execFileSync } from 'node:child_process';
import { hash } from 'node:crypto';
import { chmodSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { build, transform } from 'esbuild';
import { licencesOf } from './licences.js';

const { version } = JSON.parse(readFileSync('package.json', 'utf8'));
const target = { platform: 'node', target: 'node20.19', minify: true };

// dockerode loads these for ssh and BuildKit, which we never ask of it. They would take most of its time to load.
const withoutUnused = {
  name: 'without-unused',
  setup(bundler) {
    bundler.onResolve({ filter: /^(ssh2|protobufjs|@grpc\/.*)$/ }, ({ path }) => ({ path, namespace: 'empty' }));
    bundler.onLoad({ filter: /./, namespace: 'empty' }, () => ({ contents: '' }));
  },
};

const withQuickLogins = {
  name: 'with-quick-logins',
  setup(bundler) {
    bundler.onResolve({ filter: /^\.\/(crypto\/)?utils$/ }, ({ path, resolveDir }) =>
      resolve(resolveDir, path).endsWith('/pg/lib/crypto/utils') ? { path: resolve('scripts/pg-crypto.cjs') } : null,
    );
  },
};

const { outputFiles, metafile } = await build({
  ...target,
  entryPoints: {
    command: 'src/cli/entry.ts',
    index: 'src/index.ts',
    background: 'src/operations/background-main.ts',
    supervisor: 'src/resources/servers/supervisor-main.ts',
    listeners: 'src/resources/fence/listeners-main.ts',
    inside: 'src/resources/container/inside-main.ts',
    relay: 'src/resources/container/relay-main.ts',
    vitest: 'src/hosts/vitest/plugin.ts',
    'vitest-worker': 'src/hosts/vitest/worker.ts',
  },
  chunkNames: 'chunk-[hash]',
  outdir: 'dist',
  outExtension: { '.js': '.cjs' },
  bundle: true,
  splitting: true,
  loader: { '.sh': 'text' },
  format: 'esm',
  alias: { 'require-addon': './scripts/require-addon.cjs' },
  external: ['fs-native-extensions/package', 'pg-native', 'vitest'],
  plugins: [withoutUnused, withQuickLogins],
  // To learn that it is not on Cloudflare, pg would make a Response, which loads all of Node's fetch.
  define: { PACKAGE_VERSION: JSON.stringify(version), Response: 'undefined' },
  metafile: true,
  write: false,
});

rmSync('dist', { recursive: true, force: true });
mkdirSync('dist');
writeFileSync('dist/THIRD-PARTY-LICENSES.txt', `${licencesOf(Object.keys(metafile.inputs))}\n`);

/** esbuild would define a getter for each name, twice, and a command loads a thousand. No export changes once its chunk has run. */
function withPlainExports(text) {
  return text.replace(/export\{([\w$, ]*)\};\s*(\/\*![\s\S]*)?$/, (_, names, licences = '') => {
    return `module.exports={__esModule:true,${names.replace(/([\w$]+) as ([\w$]+)/g, '$2:$1')}};${licences}`;
  });
}

// esbuild splits only ES modules, and Node starts sooner from CommonJS, so each chunk is converted.
for (const { path, text } of outputFiles) {
  const { code } = await transform(/\/(index|vitest)\.cjs$/.test(path) ? text : withPlainExports(text), {
    ...target,
    format: 'cjs',
    supported: { 'dynamic-import': false },
    // fdir looks from that URL for a package that is in the bundle already, and would load it a second time.
    define: { 'import.meta.dirname': '__dirname', 'import.meta.url': '"file:///none/"' },
  });
  writeFileSync(path, code);
}
await build({
  ...target,
  entryPoints: ['src/cli/loader.ts'],
  outfile: 'dist/isolate.cjs',
  bundle: true,
  format: 'cjs',
  define: { BUILD_ID: JSON.stringify(hash('sha1', outputFiles.map(({ text }) => text).join(''))) },
});
// It is copied to the state folder, and loaded by whichever Node a project runs on.
await build({
  ...target,
  target: 'node12',
  entryPoints: ['src/resources/fence/preload/preload-main.ts'],
  outfile: 'dist/preload.cjs',
  bundle: true,
  format: 'cjs',
});
chmodSync('dist/isolate.cjs', 0o755);
for (const entry of ['index', 'vitest']) writeFileSync(`dist/${entry}.js`, `export * from './${entry}.cjs';\n`);
// Vitest runs this before each test file. It waits at its top level, which CommonJS cannot.
writeFileSync(
  'dist/vitest-setup.js',
  "import { createRequire } from 'node:module';\nawait createRequire(import.meta.filename)('./vitest-worker.cjs').enterDatabase();\n",
);

// Editors read this for completion in isolation.yaml.
const generator = await build({
  stdin: {
    contents: `import { toJSONSchema } from 'zod/mini';
      import { profileSchema } from './src/profile/schema.ts';
      console.log(JSON.stringify(toJSONSchema(profileSchema, { io: 'input', target: 'draft-7' }), null, 2));`,
    resolveDir: '.',
  },
  bundle: true,
  write: false,
});
writeFileSync('dist/isolation.schema.json', execFileSync(process.execPath, { input: generator.outputFiles[0].text }));

execFileSync('node_modules/.bin/tsc', { stdio: 'inherit' });
