export const storageLock = (plugin: string): string => `storage of ${plugin}`;
