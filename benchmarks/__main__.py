from benchmarks import headline, language, startup

for benchmark in (headline, language, startup):
    benchmark.main()
