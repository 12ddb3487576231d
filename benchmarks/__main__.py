from benchmarks import headline, language, serving, startup

for benchmark in (headline, language, startup, serving, study):
    benchmark.main()
