from benchmarks import headline, language, serving, startup, study

for benchmark in (headline, language, startup, serving, study):
    benchmark.main()
