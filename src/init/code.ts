import { type Project, sideline, sourceOf } from './project.js';

export const withoutCommentLines = (source: string): string => source.replace(/^[ \t]*(#|\/\/|\/?\*).*/gm, '');

/** The application's JavaScript and TypeScript files that look at the environment. */
export function codeOf(project: Project): NonNullable<Project['code']> {
  project.code ??= project.files
    .filter((path) => /\.[cm]?[jt]sx?$/.test(path) && !sideline.test(path) && !/\.(test|spec|d)\./.test(path))
    .map((path) => ({ path, text: sourceOf(project, path) }))
    .filter(({ text }) => /\benv\b/.test(text))
    .map(({ path, text }) => ({ path, text: withoutCommentLines(text) }));
  return project.code;
}

/** A hosting service sets these, and code takes them as a sign that it is deployed. */
const setByHosting = /^(\w+_PUBLIC_)?(VERCEL|RAILWAY|RENDER|NETLIFY|CF_PAGES|FLY|HEROKU)_/;

/** What code uses when a variable is unset, as in `process.env.API_URL || 'http://localhost:4000'`. */
export function fallbacksInCode(project: Project): { path: string; key: string; value: string }[] {
  const fallback = /\benv(?:\.|\[["'])([A-Z][A-Z\d_]*)(?:["']\])?\s*(?:\|\||\?\?)\s*["'`]([^"'`$\s]+)["'`]/g;
  return codeOf(project)
    .flatMap(({ path, text }) => [...text.matchAll(fallback)].map(([, key = '', value = '']) => ({ path, key, value })))
    .filter(({ key }) => !setByHosting.test(key));
}

/** Whether code puts a scheme before the variable, which must then have none. */
export function getsSchemeInCode(project: Project, key: string): boolean {
  const prefixed = new RegExp(`://(\\$\\{|["']\\s*\\+)\\s*[\\w.]*\\benv\\.${key}\\b`);
  return codeOf(project).some(({ text }) => prefixed.test(text));
}
