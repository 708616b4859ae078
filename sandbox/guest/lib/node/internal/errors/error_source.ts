/** `assert.ok` would quote the failed expression, but a guest can't read its own source. */
export const getErrorSourceExpression = (): undefined => undefined;
