export const hasIntl = true;
export const hasInspector = false;
