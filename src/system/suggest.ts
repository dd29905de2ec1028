import { closest, distance } from 'fastest-levenshtein';

/** The choice that `word` is most likely a slip for, if any is near. */
export function nearest(word: string, choices: string[]): string | undefined {
  if (choices.length === 0) return undefined;
  const choice = closest(word, choices);
  const slips = distance(word.toLowerCase(), choice.toLowerCase());
  return slips <= Math.max(2, word.length / 4) && slips < Math.min(word.length, choice.length) ? choice : undefined;
}

/** The hint for a name that is not among the choices. */
export function didYouMean(word: string, choices: string[], otherwise: string): string {
  const choice = nearest(word, choices);
  return choice ? `Did you mean ${choice}?` : otherwise;
}
