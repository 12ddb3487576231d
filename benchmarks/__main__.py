from benchmarks import encoder, headline, language, serving, startup, study

for benchmark in (headline, language, encoder, startup, serving, study):
    benchmark.main()
