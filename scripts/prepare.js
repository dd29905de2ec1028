// npm's `prepare` script. A global install from a git URL or a fresh clone runs it without the tools of the build.
import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';

if (!existsSync('node_modules/esbuild')) {
  const { _PACOTE_NO_PREPARE_: gitUrls, npm_config_global: global, npm_config_install_links: copies } = process.env;
  // npm would link the global package to its temporary clone, and then delete the clone.
  if (gitUrls && global === 'true' && copies !== 'true') {
    console.error('A global install from a git URL needs one more flag: npm install -g --install-links <url>');
    process.exit(1);
  }
  const here = ['--global=false', '--location=project'];
  execFileSync('npm', ['ci', ...here, '--include=dev', '--ignore-scripts'], { stdio: 'inherit' });
}

await import('./build.js');
