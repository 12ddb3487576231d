"""The first headline policy as a team would serve it by hand: async FastAPI, pydantic and NumPy."""

import numpy as np
from fastapi import FastAPI
from pydantic import BaseModel

from benchmarks.headline import numpy_scores

app = FastAPI()


class Candidates(BaseModel):
    sim: list[float]
    artist_aff: list[float]
    disc: list[float]
    track_aff: list[float]


class Request(BaseModel):
    candidates: Candidates
    k: int


class Reply(BaseModel):
    order: list[int]
    scores: list[float]


@app.post("/v1/rank/owa")
async def rank(request: Request) -> Reply:
    given = request.candidates
    scores = numpy_scores(*np.array([given.sim, given.artist_aff, given.disc, given.track_aff]))
    top = scores.argpartition(-request.k)[-request.k :]
    top = top[scores[top].argsort()[::-1]]
    return Reply(order=top.tolist(), scores=scores[top].tolist())
