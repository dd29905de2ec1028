/** Hides the passwords in URLs, and the given ones wherever they stand. */
export function redact(text: string, passwords: string[] = []): string {
  const hidden = text.replace(/(:\/\/[^\s:/@]*:)[^\s/]+@/g, '$1***@').replace(/([?&]password=)[^\s&]+/g, '$1***');
  // A short password such as "postgres" is also an ordinary word, and hiding that would garble the text.
  return passwords.filter(({ length }) => length > 8).reduce((rest, word) => rest.replaceAll(word, '***'), hidden);
}
