export const KB: number = 1024;
export const MB: number = 1024 * KB;

export const formatBytes = (bytes: number): string =>
  bytes >= MB ? `${Number((bytes / MB).toFixed(1))} MB` : `${Math.ceil(bytes / KB)} KB`;
