import { join } from 'node:path';
import { entryAt } from '../../../../system/files.js';
import type { Ecosystem } from '../../ecosystem.js';

export const python: Ecosystem = {
  installers: /\b(uv|pip3?|poetry|pdm|pipenv)\b/,
  inputs: [
    ...['pyproject.toml', 'uv.lock', 'poetry.lock', 'pdm.lock', 'Pipfile', 'Pipfile.lock', 'requirements.txt'],
    ...['uv.toml', '.python-version', 'setup.py', 'setup.cfg'],
    // One list of requirements may include another.
    ...['requirements*.txt', 'requirements/*.txt', 'constraints*.txt'],
  ],
  outputs: ['.venv', 'venv'],
  settings: /^(uv|pip)_/i,
  paths: {
    caches: /(^|\/)(\.(pytest|mypy|ruff)_cache|__pycache__)(\/|$)/,
    remade: /(^|\/)\.?venv$/,
    linked: /(^|\/)(\.?venv|site-packages)(\/|$)/,
    interpreters: /venv\/bin\//,
  },
  // People keep other things in a virtual environment, and pip its editable clones.
  environment: {
    marker: 'pyvenv.cfg',
    parts: /^((bin|lib|lib64|include|share|etc|man)(\/|$)|(pyvenv\.cfg|CACHEDIR\.TAG|\.gitignore|\.lock)$)/,
  },
  programFolders: (_, folder) => [join(folder, '.venv/bin')].filter(entryAt),
  proof: async ({ worktree, runs = [] }) => (await import('./venv.js')).venvProof(worktree.path, runs),
};
