# Freeze what R's forecast and fable write with write.csv for seeded data, and their own scores of it.
# Run it in this folder, with forecast, fable, tsibble and jsonlite installed.

library(fable)
library(tsibble)
set.seed(7)
seasonal <- function() round(50 + cumsum(rnorm(48)) + 8 * sin(1:48 * 2 * pi / 12), 2)
freeze <- function(table, name, ...) write.csv(table, paste0("producers/", name, ".csv"), ...)
scores <- function(name, ...) {
  found <- list(version = as.character(packageVersion(name)), ...)
  jsonlite::write_json(found, paste0("producers/", name, ".json"), auto_unbox = TRUE, digits = NA, pretty = TRUE)
}

sales <- ts(seasonal(), start = c(2020, 1), frequency = 12)
ahead <- forecast::forecast(forecast::ets(window(sales, end = c(2023, 6))), h = 6)
test <- window(sales, start = c(2023, 7))
own <- forecast::accuracy(ahead, test)["Test set", ]
freeze(ahead, "forecast_forecasts")
months <- seq(as.Date("2020-01-01"), by = "month", length.out = 48)
freeze(data.frame(month = months, sales = as.numeric(sales)), "forecast_actuals", row.names = FALSE)
covered <- colMeans(matrix(ahead$lower, 6) <= as.numeric(test) & as.numeric(test) <= matrix(ahead$upper, 6))
scores("forecast", mae = own[["MAE"]], mase = own[["MASE"]], coverage80 = covered[1], coverage95 = covered[2])

trips <- tsibble(
  Region = rep(c("north", "south"), each = 48), Month = rep(yearmonth(months), 2), y = c(seasonal(), seasonal()),
  key = Region, index = Month
)
ahead <- trips |>
  dplyr::filter(Month < yearmonth("2023 Jul")) |>
  model(ets = ETS(y), snaive = SNAIVE(y)) |>
  forecast(h = 6)
written <- function(table) dplyr::mutate(tibble::as_tibble(table), dplyr::across(dplyr::where(is.object), format))
freeze(written(ahead), "fable_forecasts", row.names = FALSE)
freeze(written(trips), "fable_actuals", row.names = FALSE)
own <- accuracy(ahead, trips)
scores("fable", mae = as.list(tapply(own$MAE, own$.model, mean)), mase = as.list(tapply(own$MASE, own$.model, mean)))
