import { forEachChild, type HereDoc, parse, type SyntaxNode } from 'unbash';

/**
 * Where a variable stands. An `unsplit` one needs no quotes of its own: it is in double quotes or a here-document.
 * In single quotes it is mere text.
 */
type Quoting = 'bare' | 'unsplit' | 'single' | 'arithmetic';

const variablePattern = /\$\{(\w+)\}/g;

/** The quoting of each `${name}` in a script, by name. One that is escaped or in a comment has none. */
export function quotingsIn(script: string): Map<string, Quoting> {
  const found = new Map<string, Quoting>();
  function visit(node: SyntaxNode, around: Quoting): void {
    const quoting = quotingWithin(node, around);
    if (node.type === 'ParameterExpansion') found.set(node.parameter, quoting);
    if (node.type === 'SingleQuoted' || node.type === 'AnsiCQuoted' || node.type === 'ArithmeticWord') {
      for (const [, name = ''] of node.value.matchAll(variablePattern)) found.set(name, quoting);
    }
    forEachChild(node, (child) => visit(child, quoting));
  }
  visit(parse(script), 'bare');
  return found;
}

function quotingWithin({ type }: SyntaxNode, around: Quoting): Quoting {
  if (around === 'arithmetic' || type === 'ArithmeticExpansion' || type === 'ArithmeticCommand') return 'arithmetic';
  if (type === 'DoubleQuoted' || type === 'LocaleString' || type === 'HereDocBody') return 'unsplit';
  // Even between double quotes, what `${name#...}` removes is a pattern unless it has quotes of its own.
  if (type === 'CommandExpansion' || type === 'Remove' || type === 'Replace') return 'bare';
  return (type === 'SingleQuoted' || type === 'AnsiCQuoted') && around === 'bare' ? 'single' : around;
}

/** A quoted here-document can use no variable, so one that names any of these becomes an unquoted one that says the same. */
export function openHereDocuments(script: string, names: string[]): string {
  const uses = new RegExp(`\\$\\{(?:${names.join('|')})\\}`);
  const usesOrSpecial = new RegExp(`${uses.source}|[\\\\$\`]`, 'g');
  const edits = hereDocumentsIn(parse(script)).flatMap(({ delimiter, body, closing }) => {
    if (!delimiter?.quoted || !uses.test(body.text)) return [];
    const text = body.text.replace(usesOrSpecial, (found) => (found.length > 1 ? found : `\\${found}`));
    const ends = [delimiter, ...(closing ? [closing] : [])].map(({ pos, end }) => ({ pos, end, text: 'ISOLATE_END' }));
    return [{ pos: body.pos, end: body.end, text }, ...ends];
  });
  return edits
    .sort((a, b) => b.pos - a.pos)
    .reduce((edited, { pos, end, text }) => edited.slice(0, pos) + text + edited.slice(end), script);
}

function hereDocumentsIn(node: SyntaxNode): HereDoc[] {
  const found = node.type === 'HereDoc' ? [node] : [];
  // Positions in backticks that hold escapes are not those of the script.
  if (node.type !== 'Script' || node.source === undefined)
    forEachChild(node, (child) => found.push(...hereDocumentsIn(child)));
  return found;
}
