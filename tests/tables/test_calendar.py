import datetime

import numpy as np

from rosenblatt.tables.calendar import calendar_parts


def test_agrees_with_the_standard_library_on_every_day_of_four_centuries():
    start = datetime.datetime(1799, 12, 25)
    moments = [start + datetime.timedelta(days=n, hours=n % 24) for n in range(146_200)]
    parts = calendar_parts(np.array(moments, dtype="datetime64[s]").astype(np.int64))
    assert parts["weekday"].tolist() == [moment.weekday() for moment in moments]
    assert parts["month"].tolist() == [moment.month for moment in moments]
    assert parts["hour"].tolist() == [moment.hour for moment in moments]
    assert parts["day of month"].tolist() == [moment.day for moment in moments]
    assert parts["day of year"].tolist() == [moment.timetuple().tm_yday for moment in moments]
