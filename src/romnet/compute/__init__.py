"""All that knows a processor: lanes, matrix products, threads, processes and Dask."""
